from typing import Any

from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import Batch
from shiftlearn.losses import entropy, ramp
from shiftlearn.methods.parts.gan import Generative, for_generator


def marginal_entropy(logits: Tensor) -> Tensor:
    """H(mean p), over the batch on all ranks."""
    mean = ranks.mean(logits.softmax(1).mean(0))
    return -(mean * mean.clamp(min=1e-12).log()).sum()


class CatGAN(Generative):
    """Be sure of real images and unsure of generated ones, and use every class.

        classifier: CE(y, p) + weight ramp(t) (mean_U H(p) - H(mean_U p) - mean_fake H(p))
        generator:  mean_fake H(p) - H(mean_fake p)

    The marginal entropy assumes that the pool's classes are balanced.

    Springenberg, "Unsupervised and Semi-supervised Learning with Categorical Generative
    Adversarial Networks", ICLR 2016.
    Departures: the two networks step at once, and the paper has no ramp.

    Args:
        weight: The weight of the classifier's entropy terms after the ramp.
        ramp_up: The ramp's length, as a share of the run.
    """

    def __init__(self, weight: float = 0.2, ramp_up: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.weight, self.ramp_up = weight, ramp_up

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        fakes = self.generator(self.noise(len(batch.unlabelled)))
        shown = fakes.detach().requires_grad_()
        labelled, pool, fake = self.together(
            self.weak(batch.labelled), self.weak(batch.unlabelled), shown
        )
        self.observe(batch.unlabelled, pool)

        weight, doubt = self.weight * ramp(self.progress, self.ramp_up), entropy(fake).mean()
        return {
            "supervised": self.supervised(batch, labelled),
            "real": weight * (entropy(pool).mean() - marginal_entropy(pool)),
            "fake": weight * -doubt,
            "generator": for_generator(doubt - marginal_entropy(fake), shown, fakes),
        }
