from typing import Any, ClassVar

import torch
from torch import Tensor

from shiftlearn.data import Batch, Samples, Task
from shiftlearn.losses import cross_entropy, weighted_mean
from shiftlearn.methods.parts.learned_views import LearnedViews


class FixMatch(LearnedViews):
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

    tasks: ClassVar[tuple[Task, ...]] = ("classification", "segmentation")

    def __init__(self, threshold: float = 0.95, weight: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.threshold, self.weight = threshold, weight

    def trust(self, pool: Samples, q: Tensor) -> Tensor:
        """How much each pseudo-label counts."""
        return q.amax(1) >= self.threshold

    def further_terms(self, strong: Tensor, kept: Tensor) -> dict[str, Tensor]:
        return {}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool = batch.unlabelled
        self.probe_views(batch)
        with torch.no_grad():
            q = self(self.weak(pool)).softmax(1)
        pseudo_label, kept = q.max(1).indices, self.trust(pool, q)
        valid, view = pool.valid, self.strong(pool)
        self.observe(pool, q, kept)
        if self.task == "segmentation":
            view, pseudo_label, kept, valid = self.views.cutmix(view, pseudo_label, kept, valid)

        labelled, strong = self.together(self.weak(batch.labelled), view)
        errors = kept * cross_entropy(strong, pseudo_label)
        return {
            "supervised": self.supervised(batch, labelled),
            "pseudo_label": self.weight * weighted_mean(errors, valid),
        } | self.further_terms(strong, kept)
