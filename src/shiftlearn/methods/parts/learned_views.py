"""The base of the methods whose strong view may be CTAugment's."""

from typing import Any, Literal, get_args

import torch
from torch import Tensor

from shiftlearn.data import Batch, Samples
from shiftlearn.errors import require, require_known
from shiftlearn.losses import one_hot
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import evaluating
from shiftlearn.views.ctaugment import CTAugment
from shiftlearn.views.geometry import cutout

Augment = Literal["randaugment", "ctaugment"]


class LearnedViews(Method):
    """Call `probe_views` at each step.

    Args:
        augment: The strong view's operations. CTAugment learns its levels, and classifies only.
    """

    abstract = True

    def __init__(self, augment: Augment = "randaugment", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_known("augment", augment, get_args(Augment))
        self.ctaugment = CTAugment() if augment == "ctaugment" else None

    def build(self) -> None:
        require(self.task == "classification" or not self.ctaugment, "CTAugment classifies only.")
        super().build()

    def strong(self, samples: Samples, mirror: Tensor | None = None) -> Tensor:
        if not self.ctaugment:
            return super().strong(samples, mirror)
        with torch.autocast(self.device.type, enabled=False):
            view = self.ctaugment(self.weak(samples, mirror), self.views.operations).images
        return cutout(view, self.views.cutout)

    @torch.no_grad()
    def probe_views(self, batch: Batch) -> None:
        """Let CTAugment see which levels still leave the labelled images recognisable."""
        if not self.ctaugment:
            return
        with torch.autocast(self.device.type, enabled=False):
            view, bins = self.ctaugment(
                self.weak(batch.labelled), self.views.operations, probe=True
            )
        with evaluating(self.scored):
            p = self.scored(view).softmax(1)
        self.ctaugment.learn(bins, (p * one_hot(batch.labelled.labels, p.shape[1])).sum(1))
