"""The base of the methods that treat the labelled images and the pool as two domains."""

from typing import Any

from torch import Tensor

from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import untracked


class TwoDomains(Method):
    """Each domain has its own pass, and so its own batch-norm statistics.

    Args:
        target_statistics: Store the pool's batch-norm statistics alone, for scoring. The papers'
            code stores a mixture of both domains.
    """

    abstract = True

    def __init__(self, target_statistics: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_statistics = target_statistics

    def source_levels(self, images: Tensor) -> list[Tensor]:
        with untracked(self.network, self.target_statistics):
            return self.levels(images)
