from typing import Any

from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.losses import entropy, ramp, weighted_mean
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.virtual_adversary import virtual_adversarial


class VAT(Method):
    """A prediction should withstand the small change to its image that moves it most.

        r = radius g / rms(g),    g = grad_d KL(sg p(u) || p(u + d)) at a small random d
        loss = CE(y, p) + ramp(t) mean_U (weight KL(sg p(u) || p(u + r)) + entropy_weight H(p(u)))

    Miyato, Maeda, Koyama and Ishii, "Virtual Adversarial Training: A Regularization Method for
    Supervised and Semi-Supervised Learning", TPAMI 2018.
    Departures: d has a size that half precision can hold, and the paper has no ramp.

    Args:
        weight: The adversarial term's weight after the ramp.
        entropy_weight: The entropy's weight after the ramp. 0 is plain VAT.
        radius: The root mean square of r, on the normalised image. It is the paper's epsilon over
            the root of the number of values, so that it suits any image size.
        ramp_up: The ramp's length, as a share of the run.
    """

    tasks = ("classification", "segmentation")

    def __init__(
        self,
        weight: float = 1.0,
        entropy_weight: float = 0.3,
        radius: float = 0.15,
        ramp_up: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.entropy_weight = weight, entropy_weight
        self.radius, self.ramp_up = radius, ramp_up

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool, rise = batch.unlabelled, ramp(self.progress, self.ramp_up)
        supervised = self.supervised(batch)
        logits, change = virtual_adversarial(self, self.weak(pool), self.radius)
        self.observe(pool, logits)
        terms = {
            "supervised": supervised,
            "adversarial": rise * self.weight * weighted_mean(change, pool.valid),
        }
        if self.entropy_weight:
            terms["entropy"] = (
                rise * self.entropy_weight * weighted_mean(entropy(logits), pool.valid)
            )
        return terms
