"""A running mean of each image's predictions."""

import torch
from torch import Tensor, nn

from shiftlearn import ranks
from shiftlearn.data import Batch, Role
from shiftlearn.methods.base import Method


class PredictionMemory(nn.Module):
    """Per image, Z <- decay Z + p at each visit; reading divides Z by its row's sum.

    That is the plain mean for decay 1, and otherwise a moving average whose start-up bias is
    corrected by the row's own number of visits. A row that was never visited reads as zeros.
    """

    sums: Tensor

    def __init__(self, images: int, classes: int, decay: float = 1.0) -> None:
        super().__init__()
        self.decay = decay
        self.register_buffer("sums", torch.zeros(images, classes))

    def read(self, index: Tensor | slice = slice(None)) -> Tensor:
        sums = self.sums[index]
        return sums / sums.sum(1, keepdim=True).clamp(min=1e-8)

    @torch.no_grad()
    def write(self, index: Tensor, probabilities: Tensor) -> None:
        """Every rank applies all ranks' writes. An index that repeats decays once and adds each."""
        index, probabilities = ranks.concatenate(index), ranks.concatenate(probabilities)
        if self.decay != 1:
            self.sums[index] = self.decay * self.sums[index]
        self.sums.index_add_(0, index, probabilities)

    def exchange(self, index: Tensor, probabilities: Tensor) -> Tensor:
        """The means from before this visit, which is then recorded."""
        means = self.read(index)
        self.write(index, probabilities)
        return means


class Remembering(Method):
    """Has a memory each for the labelled images and the pool."""

    abstract = True
    decay = 1.0

    def build(self) -> None:
        super().build()
        self.labelled_memory = self.memory_of("labelled")
        self.pool_memory = self.memory_of("unlabelled")

    def memory_of(self, role: Role) -> PredictionMemory:
        return PredictionMemory(self.description.counts[role], self.classes, self.decay)

    def recall(self, batch: Batch, p: Tensor) -> Tensor:
        """The earlier means of the labelled images and then the pool's. `p` joins them."""
        labelled, pool = p.split([len(batch.labelled), len(batch.unlabelled)])
        own = self.labelled_memory.exchange(batch.labelled.index, labelled)
        return torch.cat([own, self.pool_memory.exchange(batch.unlabelled.index, pool)])
