from typing import Any

from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.losses import cross_entropy, linear_ramp, weighted_mean
from shiftlearn.methods.base import Method


class PseudoLabel(Method):
    """A confident prediction is its own label.

        loss = CE(y, p) + weight ramp(t) mean_U [max p >= threshold] CE(argmax p, p)

    Lee, "Pseudo-Label: The Simple and Efficient Semi-Supervised Learning Method for Deep Neural
    Networks", ICML Workshops 2013.
    Departure: the threshold is that of Oliver et al. 2018. Lee's method has 0.

    Args:
        threshold: The confidence from which a pseudo-label counts.
        weight: The pool term's weight after the ramp.
        ramp_up: The length of the linear ramp, as a share of the run.
    """

    tasks = ("classification", "segmentation")

    def __init__(
        self, threshold: float = 0.6, weight: float = 3.0, ramp_up: float = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.threshold, self.weight, self.ramp_up = threshold, weight, ramp_up

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool = batch.unlabelled
        labelled, logits = self.together(self.weak(batch.labelled), self.weak(pool))
        confidence, pseudo_label = logits.detach().softmax(1).max(1)
        confident = confidence >= self.threshold
        self.observe(pool, logits, confident)

        errors = weighted_mean(confident * cross_entropy(logits, pseudo_label), pool.valid)
        return {
            "supervised": self.supervised(batch, labelled),
            "pseudo_label": self.weight * linear_ramp(self.progress, self.ramp_up) * errors,
        }
