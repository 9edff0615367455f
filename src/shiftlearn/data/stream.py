"""The order in which images reach a method."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shiftlearn import ranks, seeds
from shiftlearn.data.batch import Batch, Samples
from shiftlearn.data.image_set import ImageSet
from shiftlearn.description import Role


@lru_cache(maxsize=32)
def _permutation(seed: int, name: str, lap: int, count: int) -> np.ndarray:
    return seeds.generator(seed, name, lap).permutation(count)


def indices(seed: int, name: str, count: int, size: int, step: int) -> np.ndarray:
    """The `step`-th `size` positions of an endless chain of seeded permutations of `count`."""
    lap, start = divmod(step * size, count)
    laps = range(lap, lap + (start + size - 1) // count + 1)
    parts = [_permutation(seed, name, lap, count) for lap in laps]
    parts[0] = parts[0][start : start + size]
    return np.concatenate(parts)[:size]


class Stream(NamedTuple):
    images: ImageSet
    size: int
    cumulative_weights: np.ndarray | None = None
    """If given, images are drawn by weight, with replacement."""
    among: np.ndarray | None = None
    """If given, only these positions are drawn."""


class TrainingStream:
    """The whole run as one epoch. Each rank takes its slice of the same global batch."""

    def __init__(
        self,
        streams: dict[str, Stream],
        steps: int,
        seed: int,
        first_step: Callable[[], int],
        device: torch.device,
    ) -> None:
        self.streams, self.steps, self.seed = streams, steps, seed
        self.first_step, self.device = first_step, device

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Batch]:
        for step in range(self.first_step(), self.steps):
            yield Batch(step, {name: self._draw(name, step) for name in self.streams})

    def _draw(self, name: str, step: int) -> Samples:
        images, size, weights, among = self.streams[name]
        if among is not None:
            index = among[indices(self.seed, name, len(among), size, step)]
        elif weights is None:
            index = indices(self.seed, name, len(images), size, step)
        else:
            draws = seeds.generator(self.seed, name, step).random(size)
            index = weights.searchsorted(draws * weights[-1])
        return images.take(np.split(index, ranks.count())[ranks.rank()], self.device)

    # The step is the only state. These two tell Lightning that resuming mid-epoch is safe.
    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


class OrderedPass:
    """Every image of some roles exactly once, in the same batches on any number of ranks.

    Whole batches are dealt out in turn. A rank left without one gets an empty `Batch`, so that
    none waits for another and no image is counted twice.
    """

    def __init__(self, sets: dict[Role, ImageSet], size: int, device: torch.device) -> None:
        self.sets, self.size, self.device = sets, size, device
        self.starts = [(role, at) for role in sets for at in range(0, len(sets[role]), size)]

    def __len__(self) -> int:
        return -(-len(self.starts) // ranks.count())

    def __iter__(self) -> Iterator[Batch]:
        mine = self.starts[ranks.rank() :: ranks.count()]
        for step, (role, start) in enumerate(mine):
            index = np.arange(start, min(start + self.size, len(self.sets[role])))
            yield Batch(step, {role: self.sets[role].take(index, self.device)})
        if len(mine) < len(self):
            yield Batch(len(mine), {})

    def map(self, function: Callable[[Samples], Tensor]) -> Tensor:
        """The function's results for every batch, joined in order on every rank."""
        parts = [function(samples) for batch in self for samples in batch.streams.values()]
        if ranks.count() > 1:
            dealt = ranks.collect([part.cpu() for part in parts])
            parts = [part for turn in zip_longest(*dealt) for part in turn if part is not None]
        return torch.cat(parts).to(self.device)
