"""The base of the methods that treat the labelled images and the pool as two domains."""

from typing import Any, Literal

import torch
from torch import Tensor

from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import untracked


class TwoDomains(Method):
    """Passes both domains through the network.

    Args:
        statistics: How batch norm treats them. `separate` is the papers' way: a pass each, and a
            mixture of both stored for scoring. `target` stores the pool's alone. `joint` makes one
            pass over both if they have one size, so that training and scoring normalise alike.
    """

    abstract = True

    def __init__(
        self, statistics: Literal["separate", "target", "joint"] = "separate", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.statistics = statistics

    def both(self, source: Tensor, target: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Each domain's main and auxiliary logits."""
        if self.statistics == "joint" and source.shape[1:] == target.shape[1:]:
            levels = self.levels(torch.cat([source, target]))
            parts = [logits.split([len(source), len(target)]) for logits in levels]
            return [part[0] for part in parts], [part[1] for part in parts]
        with untracked(self.network, self.statistics == "target"):
            source_levels = self.levels(source)
        return source_levels, self.levels(target)
