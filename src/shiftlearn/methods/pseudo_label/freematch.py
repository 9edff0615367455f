from typing import Any

import torch
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import Samples
from shiftlearn.losses import one_hot, to_shares
from shiftlearn.methods.parts.average import RunningMean
from shiftlearn.methods.pseudo_label.fixmatch import FixMatch


class FreeMatch(FixMatch):
    """FixMatch with thresholds that follow the network's own confidence.

        tau, p~, h~ = moving averages of max q, of q and of the histogram of argmax q
        keep u if max q >= tau p~_c / max p~,  c = argmax q
        fairness = sum_c a_c log b_c,  a = shares(p~ / h~),  b = shares(mean p / histogram)

    b is that of the kept images' strong views.

    Wang, Chen, Heng, Hou, Fan, Wu, Wang, Savvides, Shinozaki, Raj, Schiele and Xie, "FreeMatch:
    Self-adaptive Thresholding for Semi-supervised Learning", ICLR 2023. The departures are
    `FixMatch`'s.

    Args:
        fairness_weight: The weight of the fairness term.
        decay: That of the moving averages. The paper's long runs use 0.999.
    """

    tasks = ("classification",)

    def __init__(self, fairness_weight: float = 0.01, decay: float = 0.99, **kwargs: Any) -> None:
        super().__init__(threshold=0.0, **kwargs)
        self.fairness_weight, self.decay = fairness_weight, decay

    def build(self) -> None:
        super().build()
        uniform = to_shares(torch.ones(self.classes))
        self.mean_confidence = RunningMean(uniform[0], self.decay)
        self.mean_prediction = RunningMean(uniform, self.decay)
        self.histogram = RunningMean(uniform, self.decay)

    def trust(self, pool: Samples, q: Tensor) -> Tensor:
        confidence, label = q.max(1)
        tau = self.figures["pool/threshold"] = self.mean_confidence(confidence)
        mean = self.mean_prediction(q)
        self.histogram(one_hot(label, q.shape[1]))
        return confidence >= tau * (mean / mean.max())[label]

    def further_terms(self, strong: Tensor, kept: Tensor) -> dict[str, Tensor]:
        def ratio(p: Tensor, histogram: Tensor) -> Tensor:
            return to_shares(p * (1 / histogram).where(histogram > 1e-20, 0))

        both = torch.stack([strong.softmax(1), one_hot(strong.argmax(1), strong.shape[1])])
        total, counts = ranks.mean((both * kept[:, None]).sum(1))
        a = ratio(self.mean_prediction.value, self.histogram.value)
        fairness = counts.any() * (a * (ratio(total, counts.detach()) + 1e-12).log()).sum()
        return {"fairness": self.fairness_weight * fairness}
