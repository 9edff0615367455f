"""The base of the methods that look over the whole pool from time to time."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from shiftlearn.compiling import compiling
from shiftlearn.data import Role, Samples
from shiftlearn.errors import require
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import evaluating
from shiftlearn.methods.parts.selection import above_otsu
from shiftlearn.views import to_float


class InRounds(Method):
    """After a warm-up, calls `revise` at the start of each of several equal rounds.

    Args:
        warm_up: The share of the run before the first round.
        rounds: How many times the pool is looked over.
    """

    abstract = True

    def __init__(self, warm_up: float = 0.2, rounds: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require(
            0 <= warm_up < 1 and rounds > 0, "warm_up is a share under 1, and rounds at least 1."
        )
        self.warm_up, self.rounds = warm_up, rounds

    def revise(self) -> None:
        """Update the method's buffers. It runs in evaluation mode, without gradients."""
        raise NotImplementedError

    @property
    def warm(self) -> bool:
        return self.progress >= self.warm_up

    def survey(self, role: Role, function: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """A function of the scored network's logits and features, for each unaugmented image."""

        def look(samples: Samples) -> Tensor:
            return function(*self.scored.with_features(to_float(samples.images)))

        return self.data.map(role, look)

    @property
    def round(self) -> int:
        """Counted from 0, and negative during the warm-up."""
        return self._round_at(self.progress)

    def _round_at(self, progress: float) -> int:
        return math.floor((progress - self.warm_up) / (1 - self.warm_up) * self.rounds)

    def prepare_step(self) -> None:
        super().prepare_step()
        if self.warm and self.round != self._round_at((self.step - 1) / self.total_steps):
            with torch.no_grad(), evaluating(self), compiling(False):
                self.revise()


class Selecting(InRounds):
    """Each round keeps the pool images that the method's own `foreignness` takes for inliers."""

    abstract = True
    selected: Tensor

    def build(self) -> None:
        super().build()
        pool = self.description.counts["unlabelled"]
        self.register_buffer("selected", torch.zeros(pool, dtype=torch.bool))

    def foreignness(self, logits: Tensor, features: Tensor) -> Tensor:
        """The log-odds that each image is foreign."""
        raise NotImplementedError

    def select(self, belongs: Tensor) -> Tensor:
        """Which to keep, from the probability that each belongs."""
        return above_otsu(belongs)

    def revise(self) -> None:
        self.selected.copy_(self.select((-self.survey("unlabelled", self.foreignness)).sigmoid()))
