import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import untracked


class AdaBN(Method):
    """`Supervised`, scored with the pool's batch-norm statistics: adaptation for free.

    Li, Wang, Shi, Liu and Hou, "Revisiting Batch Normalization for Practical Domain Adaptation",
    ICLR workshop 2017.
    Departure: the statistics are running means over the pool's batches during training, not one
    pass after it.
    """

    tasks = ("classification", "segmentation")

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        with untracked(self.network):
            supervised = self.supervised(batch)
        with torch.no_grad():
            self(self.weak(batch.unlabelled))
        return {"supervised": supervised}
