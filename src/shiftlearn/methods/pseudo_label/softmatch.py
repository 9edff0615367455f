from typing import Any

import torch
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import Samples
from shiftlearn.losses import to_shares
from shiftlearn.methods.parts.average import RunningMean
from shiftlearn.methods.pseudo_label.fixmatch import FixMatch


class SoftMatch(FixMatch):
    """FixMatch with a Gaussian weight in place of the threshold.

        c = max shares(q / moving average of q)
        mu, sigma^2 = moving averages of the mean and the variance of c
        w = exp(-min(c - mu, 0)^2 / (2 (sigma / 2)^2))

    The label is still the top of q itself.

    Chen, Tao, Fan, Wang, Wang, Schiele, Xie, Raj and Savvides, "SoftMatch: Addressing the
    Quantity-Quality Trade-off in Semi-supervised Learning", ICLR 2023. The departures are
    `FixMatch`'s.

    Args:
        decay: That of the moving averages. The paper's long runs use 0.999.
    """

    tasks = ("classification",)

    def __init__(self, decay: float = 0.99, **kwargs: Any) -> None:
        super().__init__(threshold=0.0, **kwargs)
        self.decay = decay

    def build(self) -> None:
        super().build()
        uniform = to_shares(torch.ones(self.classes))
        self.mean_prediction = RunningMean(uniform, self.decay)
        self.mean_confidence = RunningMean(uniform[0], self.decay)
        self.variance = RunningMean(torch.ones(()), self.decay)

    def trust(self, pool: Samples, q: Tensor) -> Tensor:
        confidence = to_shares(q / (self.mean_prediction(q) + 1e-6)).amax(1)
        everyone = ranks.concatenate(confidence)
        mu = self.figures["pool/threshold"] = self.mean_confidence(confidence)
        variance = self.variance(everyone.var(0, correction=int(len(everyone) > 1), keepdim=True))
        return (-2 * (confidence - mu).clamp(max=0).square() / variance.clamp(min=1e-12)).exp()
