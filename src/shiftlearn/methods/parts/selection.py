"""Choosing among pool images, without waiting for the device."""

import torch
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import Samples


def above_otsu(scores: Tensor) -> Tensor:
    """Which scores lie above the cut of greatest variance between its two sides (Otsu 1979)."""
    ordered = scores.double().sort().values
    below = torch.arange(1, len(scores) + 1, device=scores.device)
    between = (ordered - ordered.mean()).cumsum(0).square() / (below * (len(scores) - below))
    cut = between.nan_to_num(0, 0).argmax(0, keepdim=True)
    return scores > ordered[cut]


def only(samples: Samples, kept: Tensor) -> Samples:
    """A batch of the same size that repeats the kept samples in place of the others."""
    order = kept.byte().argsort(descending=True, stable=True)
    positions = torch.arange(len(samples), device=kept.device)
    return samples.select(order[positions % kept.sum().clamp(min=1)])


def top_share(scores: Tensor, share: float) -> Tensor:
    """Which scores are among the highest `share` of those on all ranks."""
    everyone = ranks.concatenate(scores.detach())
    kept = everyone.argsort(descending=True, stable=True).argsort() < round(share * len(everyone))
    return kept.chunk(ranks.count())[ranks.rank()]
