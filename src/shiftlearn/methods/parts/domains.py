"""The base of the methods that treat the labelled images and the pool as two domains."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

import torch
from torch import Tensor

from shiftlearn.errors import require_known
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import stored, untracked


class TwoDomains(Method):
    """Passes both domains through the network.

    Args:
        statistics: How batch norm treats them. `separate` is the papers' way: a pass each, and a
            mixture of both stored for scoring. `target` stores the pool's alone. `source` stores
            the source's alone, and normalises the pool by those. `joint` makes one pass over both
            if they have one size, so that training and scoring normalise alike.
    """

    abstract = True

    def __init__(
        self,
        statistics: Literal["separate", "source", "target", "joint"] = "separate",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_known("statistics", statistics, ("separate", "source", "target", "joint"))
        self.statistics = statistics

    @property
    def frame_size(self) -> tuple[int, int]:
        """The height and width of the labelled images that `losses` gets."""
        size = self.description.height, self.description.width
        return self.views.frame_size(*size) if self.task == "segmentation" else size

    def both(
        self, source: Tensor, target: Tensor, run: Callable[[Tensor], list[Tensor]] | None = None
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Each domain's main and auxiliary logits, or whatever else `run` gives."""
        run = run or self.levels
        if self.statistics == "joint" and source.shape[1:] == target.shape[1:]:
            parts = [x.split([len(source), len(target)]) for x in run(torch.cat([source, target]))]
            return [part[0] for part in parts], [part[1] for part in parts]
        with untracked(self.network, self.statistics == "target"):
            own = run(source)
        with self.on_target():
            return own, run(target)

    def on_target(self) -> AbstractContextManager[None]:
        """For a pass over the pool."""
        return stored(self.network) if self.statistics == "source" else nullcontext()

    def features_and_levels(self, images: Tensor) -> list[Tensor]:
        """The encoder's last features, and then the logits."""
        maps = self.network.encode(images)
        return [maps[-1], *self.network.decode(maps, images)]
