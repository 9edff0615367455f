from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch, Draw
from shiftlearn.losses import ramp, soft_cross_entropy, weighted_mean
from shiftlearn.methods.parts.memory import Remembering

INITIAL_THRESHOLD = 0.9


class UASD(Remembering):
    """Distil the mean of all earlier predictions, where it is as confident as on `val`.

        q = the equal-weight mean of an image's predictions so far
        tau = mean over val of max q
        loss = CE(y, p) + weight ramp(t) mean_{L, U: max q >= tau} CE(q, p)

    A few `val` images join each batch to set tau. Their labels are not used.

    Chen, Zhu, Li and Gong, "Semi-Supervised Learning under Class Distribution Mismatch",
    AAAI 2020. As in the authors' code, tau is refreshed at every step instead of every epoch.

    Args:
        weight: The distillation term's weight after the ramp. The paper's long runs use 1.
        warm_up: The share of the run without that term.
        ramp_up: The ramp's length, as a share of the run.
        val_batch_size: `val` images per step.
    """

    def __init__(
        self,
        weight: float = 4.0,
        warm_up: float = 0.2,
        ramp_up: float = 0.4,
        val_batch_size: int = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.warm_up, self.ramp_up = weight, warm_up, ramp_up
        self.val_batch_size = val_batch_size

    def streams(self, batch_size: int) -> dict[str, Draw]:
        return super().streams(batch_size) | {"val": Draw("val", self.val_batch_size)}

    def build(self) -> None:
        super().build()
        self.val_memory = self.memory_of("val")

    def threshold(self) -> Tensor:
        confidence = self.val_memory.read().amax(1)
        visited = confidence.count_nonzero()
        return (confidence.sum() / visited).where(visited > 0, INITIAL_THRESHOLD)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        views = map(self.weak, (batch.labelled, batch.unlabelled, batch.val))
        labelled, pool, val = self.together(*views)
        tau = self.figures["pool/threshold"] = self.threshold()
        self.val_memory.write(batch.val.index, val.softmax(1))
        n, logits = len(labelled), torch.cat([labelled, pool])
        q = self.recall(batch, logits.softmax(1))
        kept = q.amax(1) >= tau
        self.observe(batch.unlabelled, q[n:], kept[n:])

        weight = self.weight * (self.progress >= self.warm_up) * ramp(self.progress, self.ramp_up)
        return {
            "supervised": self.supervised(batch, labelled),
            "distillation": weight * weighted_mean(soft_cross_entropy(logits, q), kept),
        }
