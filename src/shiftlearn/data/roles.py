"""Loaded data."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from shiftlearn.data.image_set import ImageSet
from shiftlearn.description import Role, Shape
from shiftlearn.errors import require

FOREIGN = -1
"""The truth about an image that belongs to no class."""


@dataclass
class Roles:
    sets: dict[Role, ImageSet]
    classes: list[str]
    shape: Shape
    split: dict[str, Any] = field(default_factory=dict)
    """Saved with the run, to fill the roles again in the same way."""
    pool_truth: Tensor | None = None
    """Each pool image's class or `FOREIGN`, where known. For diagnostics only."""
    notes: list[str] = field(default_factory=list)
    """What the user should know, for the console and the report."""
    resolution: dict[str, Any] = field(default_factory=dict)
    """The fields of `Description` that say how files map to the working size."""

    def keep_in_pool(self, kept: np.ndarray) -> None:
        require(len(kept), "No image is left in the pool.")
        self.sets["unlabelled"] = self.sets["unlabelled"].select(kept)
        self.pool_truth = None if self.pool_truth is None else self.pool_truth[kept]
