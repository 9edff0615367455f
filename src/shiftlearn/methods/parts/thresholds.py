"""Pseudo-labels that are fixed for a round, with a threshold per class."""

import torch
from torch import Tensor, nn

from shiftlearn import ranks
from shiftlearn.data import Data, Samples
from shiftlearn.methods.parts.average import frozen_copy
from shiftlearn.methods.parts.modes import evaluating
from shiftlearn.networks import Network
from shiftlearn.views import to_float

BINS, ODDS = 2048, 16.0
"""Confidences crowd near 1, so the bins are even in log-odds, from -ODDS to ODDS."""


def histogram(confidence: Tensor, label: Tensor, classes: int, counted: Tensor) -> Tensor:
    """(C, BINS): the confidences of each class."""
    place = ((confidence.logit() + ODDS) * (BINS / 2 / ODDS)).nan_to_num().clamp(0, BINS - 1).long()
    counts = torch.zeros(classes * BINS, dtype=torch.long, device=label.device)
    cells = (label * BINS + place).flatten()
    return counts.index_add_(0, cells, counted.flatten().long()).view(classes, BINS)


def cuts(counts: Tensor, share: float) -> Tensor:
    """(C,): the confidence that `share` of each class reaches, or 1 for a class with no counts."""
    above = counts.flip(1).cumsum(1)
    lowest = BINS - 1 - (above < share * above[:, -1:].double()).sum(1)
    return (lowest * (2 * ODDS / BINS) - ODDS).sigmoid().where(above[:, -1] > 0, 1)


class RoundLabels(nn.Module):
    """Keeps the network as it was when the round began, which takes less room than its labels."""

    thresholds: Tensor

    def __init__(self, network: Network, classes: int) -> None:
        super().__init__()
        self.network = frozen_copy(network)
        self.register_buffer("thresholds", torch.ones(classes))

    def revise(self, network: Network, data: Data, share: float, cap: float = 1.0) -> None:
        """Predict the whole pool. Each class keeps its top `share`, and all that reach `cap`."""
        self.network.load_state_dict(network.state_dict())
        ranks.adopt_first(self.network.buffers())  # Batch-norm statistics differ by rank.
        counts = torch.zeros_like(self.thresholds, dtype=torch.long)[:, None].repeat(1, BINS)
        for batch in data.ordered("unlabelled"):
            for samples in batch.streams.values():
                counts += self._histogram(samples)
        self.thresholds.copy_(cuts(ranks.mean(counts.double()), share).clamp(max=cap))

    def _histogram(self, samples: Samples) -> Tensor:
        confidence, label = self(to_float(samples.images)).max(1)
        return histogram(confidence, label, len(self.thresholds), torch.ones_like(label))

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        with evaluating(self.network):
            return self.network(images).softmax(1)

    def labels(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Each prediction, and whether it reaches its class's threshold."""
        confidence, label = self(images).max(1)
        return label, confidence >= self.thresholds[label]
