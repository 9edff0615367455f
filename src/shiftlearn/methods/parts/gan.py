"""The base of the methods that train a generator beside the classifier."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from shiftlearn.evaluation.scores import Picture
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import evaluating
from shiftlearn.networks.adversarial import Generator
from shiftlearn.views import to_float

NOISE = 100


class Generative(Method):
    """Has a generator, whose images join the real ones in one pass of the classifier.

    Args:
        generator_lr: Adam's peak rate for the generator and its helpers.
        generator_width: The channels of their narrowest layer.
    """

    abstract = True
    generator: Generator

    def __init__(
        self,
        generator_lr: float = 0.002,
        generator_width: int = 8,
        unlabelled_ratio: float = 2.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(unlabelled_ratio=unlabelled_ratio, **kwargs)
        self.generator_lr, self.generator_width = generator_lr, generator_width

    @property
    def conditions(self) -> int:
        """How many classes the generator is told about."""
        return 0

    def build(self) -> None:
        super().build()
        self.generator = Generator(
            NOISE + self.conditions, self.description.shape, self.generator_width
        )
        self.helpers = nn.ModuleDict()
        """Further networks for the generator's optimizer."""

    def study_data(self) -> None:
        """Start at the mean colour, since grey fakes are too easy to tell to teach anything."""
        super().study_data()
        images = to_float(next(self.data.roles.sets["labelled"].sample(100)).images)
        *_, bias = self.generator.parameters()
        bias.data.copy_(images.mean((0, 2, 3)).logit(0.01))

    def make_optimizers(self) -> dict[str, Optimizer]:
        own = [*self.generator.parameters(), *self.helpers.parameters()]
        adam = Adam(own, self.generator_lr, (0.5, 0.999), fused=True)
        return super().make_optimizers() | {"generator": adam}

    def noise(self, count: int) -> Tensor:
        """Gaussian noise. A conditional generator gets the classes in turn, one-hot and as loud."""
        turn = torch.arange(count, device=self.device)[:, None] % max(1, self.conditions)
        classes = turn == torch.arange(self.conditions, device=self.device)
        return torch.cat([torch.randn(count, NOISE, device=self.device), NOISE**0.5 * classes], 1)

    def galleries(self) -> dict[str, list[Picture]]:
        with evaluating(self.generator):
            images = (255 * self.generator(self.noise(12))).byte().cpu()
        names = self.description.classes if self.conditions else [""]
        return {
            "Generated images": [Picture(x, names[i % len(names)]) for i, x in enumerate(images)]
        }


def for_generator(loss: Tensor, shown: Tensor, fakes: Tensor) -> Tensor:
    """`loss`, with a gradient that reaches only what made `fakes`.

    `shown` is the detached copy of them that the loss was computed from. One pass of the
    classifier then serves both players.
    """
    [slope] = torch.autograd.grad(loss, shown, retain_graph=True)
    return loss.detach() + (slope * (fakes - fakes.detach())).sum()
