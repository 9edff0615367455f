from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.losses import ramp
from shiftlearn.methods.base import Method


class METM(Method):
    """Several noisy passes should agree, and each should pick one class.

        stability = sum_{j < k} |p^j - p^k|^2
        exclusivity = -sum_j sum_c p^j_c prod_{l != c} (1 - p^j_l)
        loss = CE(y, p) + ramp(t) mean_{L, U} (weight stability + exclusivity_weight exclusivity)

    No pass is detached. Stability is a sum over pairs, so it grows as the square of `passes`.

    Sajjadi, Javanmardi and Tasdizen, "Regularization With Stochastic Transformations and
    Perturbations for Deep Semi-Supervised Learning", NeurIPS 2016.
    Departure: the paper has no ramp.

    Args:
        passes: Views of each image.
        weight: The transformation-stability term's weight after the ramp.
        exclusivity_weight: The mutual-exclusivity term's weight after the ramp.
        ramp_up: The ramp's length, as a share of the run.
    """

    def __init__(
        self,
        passes: int = 4,
        weight: float = 1.0,
        exclusivity_weight: float = 0.1,
        ramp_up: float = 0.5,
        unlabelled_ratio: float = 2.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(unlabelled_ratio=unlabelled_ratio, **kwargs)
        require(passes > 1, "METM needs at least two passes.")
        self.passes, self.weight = passes, weight
        self.exclusivity_weight, self.ramp_up = exclusivity_weight, ramp_up

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        n = len(batch.labelled)
        views = [
            self.weak(s) for _ in range(self.passes) for s in (batch.labelled, batch.unlabelled)
        ]
        logits = self(torch.cat(views)).unflatten(0, (self.passes, -1))
        self.observe(batch.unlabelled, logits[0, n:])

        p = logits.softmax(2)
        stability = self.passes * (p - p.mean(0)).square().sum((0, 2)).mean()
        log_rest = (1 - p).clamp(min=1e-7).log()
        alone = p * (log_rest.sum(2, keepdim=True) - log_rest).exp()
        rise = ramp(self.progress, self.ramp_up)
        return {
            "supervised": self.supervised(batch, logits[0, :n]),
            "stability": rise * self.weight * stability,
            "exclusivity": rise * self.exclusivity_weight * -alone.sum((0, 2)).mean(),
        }
