from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.losses import cross_entropy, weighted_mean
from shiftlearn.methods.base import Method


class FixMatch(Method):
    """A confident prediction on the weak view is the label for the strong view.

        q = p(weak(u))
        loss = CE(y, p) + weight mean_U [max q >= threshold] CE(argmax q, p(strong(u)))

    Sohn et al., "FixMatch: Simplifying Semi-Supervised Learning with Consistency and
    Confidence", NeurIPS 2020.
    Departure: the weak view has a pass of its own, without a backward pass, and so its own
    batch-norm statistics. In segmentation, CutMix takes the place of Cutout and of RandAugment's
    geometric operations.

    Args:
        threshold: The confidence from which a pseudo-label counts.
        weight: The weight of the pool's term.
    """

    tasks = ("classification", "segmentation")

    def __init__(self, threshold: float = 0.95, weight: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.threshold, self.weight = threshold, weight

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool = batch.unlabelled
        with torch.no_grad():
            q = self(self.weak(pool)).softmax(1)
        confidence, pseudo_label = q.max(1)
        confident, valid, view = confidence >= self.threshold, pool.valid, self.strong(pool)
        self.observe(pool, q, confident)
        if self.task == "segmentation":
            view, pseudo_label, confident, valid = self.views.cutmix(
                view, pseudo_label, confident, valid
            )

        labelled, strong = self.together(self.weak(batch.labelled), view)
        errors = confident * cross_entropy(strong, pseudo_label)
        return {
            "supervised": self.supervised(batch, labelled),
            "pseudo_label": self.weight * weighted_mean(errors, valid),
        }
