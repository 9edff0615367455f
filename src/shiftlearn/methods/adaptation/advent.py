import math
from typing import Any

import torch
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.methods.adaptation.minent import MinEnt
from shiftlearn.methods.parts.adversary import output_adversary


def self_information(logits: Tensor) -> Tensor:
    """-p_c log p_c / log C. Its sum over the classes is the normalised entropy."""
    log_p = logits.log_softmax(1)
    return log_p.exp() * log_p * (-1 / math.log(logits.shape[1]))


class AdvEnt(MinEnt):
    """Make the target's maps of self-information I pass for the source's.

        segmenter:      CE(source) + weight (BCE(D(I_t), 0) + 0.2 BCE(D_aux(I_t), 0))
        discriminators: (BCE(D(I_s), 0) + BCE(D(I_t), 1)) / 2 per head

    Each head of the network has a discriminator. One backward pass gives the gradients of the
    authors' four. The class prior is `MinEnt`'s.

    Vu, Jain, Bucher, Cord and Perez, "ADVENT: Adversarial Entropy Minimization for Domain
    Adaptation in Semantic Segmentation", CVPR 2019.

    Args:
        weight: The adversarial term's weight on the main head.
        discriminator_lr: Adam's peak rate for the discriminators.
        discriminator_width: The channels of their first layer. The paper has 64.
    """

    least_squares = False
    source_weights: Tensor | None = None
    """How much each source image of this step counts for the discriminators."""

    def __init__(
        self,
        weight: float = 0.03,
        discriminator_lr: float = 0.0003,
        discriminator_width: int = 32,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight=weight, entropy_range=1.0, **kwargs)
        self.discriminator_lr, self.discriminator_width = discriminator_lr, discriminator_width

    def build(self) -> None:
        super().build()
        settings = self.classes, self.frame_size, self.discriminator_width, self.least_squares
        self.adversaries = nn.ModuleList(
            output_adversary(*settings) for _ in range(self.network.level_count)
        )

    def critics(self) -> dict[str, tuple[nn.Module, float]]:
        return super().critics() | {"discriminators": (self.adversaries, self.discriminator_lr)}

    def shown(self, logits: Tensor) -> Tensor:
        """What the discriminators see."""
        return self_information(logits)

    def adapt(self, batch: Batch, source: list[Tensor], target: list[Tensor]) -> dict[str, Tensor]:
        fool, learn, accuracy = [], [], []
        adversary: Any
        for adversary, own, other in zip(self.adversaries, source, target, strict=False):
            own, other = self.shown(own.detach()), self.shown(other)
            fool.append(adversary.fool(other))
            loss, right = adversary.learn(own, other, (self.source_weights, None))
            learn.append(loss)
            accuracy.append(right)
        self.figures["discriminator/accuracy"] = accuracy[0]
        return {"adversarial": self.over_levels(fool), "discriminator": torch.stack(learn).sum()}
