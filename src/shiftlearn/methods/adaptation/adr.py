from typing import Any

import torch.nn.functional as F
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.methods.adaptation.mcd import MCD
from shiftlearn.methods.base import Method


class ADR(MCD):
    """`MCD` with one critic head under two dropout masks, in place of two heads.

        d = mean over the target of (KL(p1 || p2) + KL(p2 || p1)) / 2

    The network's own head learns from the source alone, and is the one scored.

    Saito, Ushiku, Harada and Saenko, "Adversarial Dropout Regularization", ICLR 2018.
    Departure: dropout acts on the channels of the critic's input.

    Args:
        dropout: The share of those channels that is dropped.
    """

    predictions, classify = Method.predictions, Method.classify

    def __init__(self, dropout: float = 0.5, weight: float = 0.3, **kwargs: Any) -> None:
        super().__init__(weight=weight, **kwargs)
        require(0 < dropout < 1, "dropout is a share between 0 and 1.")
        self.dropout = dropout

    def critic(self, maps: list[Tensor], images: Tensor) -> Tensor:
        drop = F.dropout2d if maps[-1].ndim == 4 else F.dropout
        noisy = [drop(own, self.dropout) for own in maps]
        return self.network.decode(noisy, images, self.network.branches["second"])[0]

    def source_loss(self, batch: Batch, maps: list[Tensor], source: Tensor) -> Tensor:
        own = self.supervised(batch, *self.network.decode(maps, source))
        return own + self.supervised(batch, self.critic(maps, source))

    def discrepancy(self, maps: list[Tensor], target: Tensor) -> Tensor:
        first, second = (self.critic(maps, target).log_softmax(1) for _ in range(2))
        return ((first.exp() - second.exp()) * (first - second)).sum(1) / 2
