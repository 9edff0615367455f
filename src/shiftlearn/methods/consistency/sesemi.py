from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.pretext import TURNS_AND_FLIPS, transformed


class SESEMI(Method):
    """A second head tells how each pool image was turned or flipped.

        loss = CE(y, p) + weight mean_U mean_k CE(k, head(f(T_k(u))))

    T_k are the four quarter turns and the two flips. The pool's views are never mirrored at
    random, which would make a flip impossible to tell.

    Tran, "Exploring Self-Supervised Regularization for Supervised and Semi-Supervised Learning",
    arXiv 2019.
    Departures: the labelled images join that task only if they are in the pool, and scoring takes
    one plain pass.

    Args:
        weight: The weight of the second head's loss.
    """

    def __init__(self, weight: float = 3.0, unlabelled_ratio: float = 0.5, **kwargs: Any) -> None:
        super().__init__(unlabelled_ratio=unlabelled_ratio, **kwargs)
        self.weight = weight

    def branches(self) -> dict[str, nn.Module]:
        return {"transform": nn.Linear(self.network.width, TURNS_AND_FLIPS)}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        n, pool = len(batch.labelled), batch.unlabelled
        upright = self.weak(pool, torch.zeros(len(pool), dtype=torch.bool))
        views, kinds = transformed(upright.repeat(TURNS_AND_FLIPS, 1, 1, 1), TURNS_AND_FLIPS)
        logits, features = self.embed(self.weak(batch.labelled), views)
        guesses = self.network.branches["transform"](features[n:])
        return {
            "supervised": self.supervised(batch, logits[:n]),
            "transform": self.weight * F.cross_entropy(guesses, kinds),
        }
