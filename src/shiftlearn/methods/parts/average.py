"""Moving averages, of a network's weights and of batch statistics."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from shiftlearn import ranks


def _tensors(network: nn.Module) -> list[Tensor]:
    return [t for t in (*network.parameters(), *network.buffers()) if t.is_floating_point()]


def frozen_copy(network: Any) -> Any:
    """A copy that takes no gradient. It shares the weights that the network itself has frozen."""
    shared = {id(p): p for p in network.parameters() if not p.requires_grad}
    return deepcopy(network, memo=shared).requires_grad_(False)


class MovingAverage(nn.Module):
    """average <- d average + (1 - d) live, for weights and batch-norm statistics alike.

    d is at most (1 + t) / (10 + t) after t steps, so that short runs forget the initial weights.
    """

    def __init__(self, network: Any, decay: float) -> None:
        super().__init__()
        self.network, self.decay = frozen_copy(network), decay
        self._pairs: list[tuple[Tensor, Tensor]] = []

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images)

    @torch.no_grad()
    def update(self, live: nn.Module, step: int) -> None:
        if not self._pairs:  # Walking the modules takes longer than the update.
            pairs = zip(_tensors(self.network), _tensors(live), strict=True)
            self._pairs = [(average, new) for average, new in pairs if average is not new]
        averages, news = map(list, zip(*self._pairs, strict=True))
        get_ema_multi_avg_fn(min(self.decay, (1 + step) / (10 + step)))(averages, news, step)

    def restart(self) -> None:
        """Call after a move to another device, which replaces the buffers."""
        self._pairs = []


class RunningMean(nn.Module):
    """value <- decay value + (1 - decay) (the batch's mean over all ranks)."""

    value: Tensor

    def __init__(self, start: Tensor, decay: float) -> None:
        super().__init__()
        self.decay = decay
        self.register_buffer("value", start.clone())

    @torch.no_grad()
    def forward(self, samples: Tensor) -> Tensor:
        """Take in a batch, with samples on dimension 0, and return the new value."""
        return self.value.lerp_(
            ranks.mean(samples.mean(0, dtype=self.value.dtype)), 1 - self.decay
        ).clone()
