"""The loss on labelled images or pixels."""

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn import ranks
from shiftlearn.description import IGNORE
from shiftlearn.errors import require
from shiftlearn.losses.functions import cross_entropy, soft_cross_entropy, to_shares, weighted_mean

AUXILIARY_WEIGHT = 0.1

ClassWeights = list[float] | Literal["balanced"]


def soft_dice(logits: Tensor, labels: Tensor, counted: Tensor) -> Tensor:
    """1 - mean_c (2 sum p y + 1) / (sum p + sum y + 1), summed over the whole batch."""
    p = logits.softmax(1) * counted.unsqueeze(1)
    y = torch.zeros_like(p).scatter_(1, labels.unsqueeze(1), counted.unsqueeze(1).to(p.dtype))
    dimensions = [0, *range(2, p.ndim)]
    sums = torch.stack([(p * y).sum(dimensions), (p + y).sum(dimensions)])
    shared, total = ranks.mean(sums) * ranks.count()
    return 1 - ((2 * shared + 1) / (total + 1)).mean()


class Criterion(nn.Module):
    """Mean cross-entropy, weighted by class, plus `dice` times the soft Dice loss."""

    weights: Tensor

    def __init__(self, classes: int, weights: ClassWeights | None, dice: float) -> None:
        super().__init__()
        self.balanced, self.weighted, self.dice = weights == "balanced", weights is not None, dice
        values = [1.0] * classes if weights is None or isinstance(weights, str) else weights
        require(
            len(values) == classes and min(values) >= 0,
            f"class_weights needs {classes} numbers of at least 0, one per class.",
        )
        self.register_buffer("weights", torch.tensor(values, dtype=torch.float32))

    def balance(self, counts: Tensor) -> None:
        """Median-frequency balancing (Eigen and Fergus 2015)."""
        self.weights.copy_((counts[counts > 0].median() / counts).where(counts > 0, 0))

    def forward(self, levels: Sequence[Tensor], labels: Tensor) -> Tensor:
        """The main logits' loss, plus a tenth of each auxiliary one's."""
        main, *auxiliary = (self._one_level(logits, labels) for logits in levels)
        return main + AUXILIARY_WEIGHT * sum(auxiliary) if auxiliary else main

    def soft(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The weighted cross-entropy for targets that are distributions, as MixUp's are."""
        targets = targets * self.weights
        weights = targets.sum(1)
        return weighted_mean(soft_cross_entropy(logits, to_shares(targets)), weights)

    def _one_level(self, logits: Tensor, labels: Tensor) -> Tensor:
        if logits.ndim == 2 and not (self.weighted or self.dice):
            return F.cross_entropy(logits, labels)
        counted = labels != (IGNORE if logits.ndim > 2 else -1)
        labels = labels * counted
        weights = counted * self.weights[labels] if self.weighted else counted
        loss = weighted_mean(cross_entropy(logits, labels), weights)
        return loss + self.dice * soft_dice(logits, labels, counted) if self.dice else loss
