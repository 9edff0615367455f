from typing import Any

from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.losses import cross_entropy, weighted_mean
from shiftlearn.methods.parts.levels import ThreeLevels
from shiftlearn.methods.parts.self_training import SelfTraining
from shiftlearn.methods.parts.thresholds import RoundLabels
from shiftlearn.views import to_float


class CBST(ThreeLevels):
    """Self-train in rounds on the same share of each class, however unsure the class is.

        t_c = the confidence that the round's share of the pool's predictions of c reaches
        loss = CE(source) + weight mean_{T: max_c q_c / t_c >= 1} CE(argmax_c q_c / t_c, p)

    q is the network's p when the round began. The first round follows a warm-up on the source.

    Zou, Yu, Kumar and Wang, "Unsupervised Domain Adaptation for Semantic Segmentation via
    Class-Balanced Self-Training", ECCV 2018.
    Departures: every batch holds both domains, crops do not favour rare classes, and there is no
    spatial prior.

    Args:
        weight: The pseudo-labels' weight.
        shares: The first round's share, its growth per round, and its cap.
    """

    tasks = ("classification", "segmentation")
    teacher: RoundLabels

    def __init__(
        self,
        weight: float = 1.0,
        shares: tuple[float, float, float] = (0.2, 0.05, 0.5),
        rounds: int = 4,
        **kwargs: Any,
    ) -> None:
        super().__init__(self_training=SelfTraining("rounds"), rounds=rounds, **kwargs)
        require(0 < shares[0] <= shares[2] <= 1, "shares are [first, growth, cap], from 0 to 1.")
        self.weight, self.shares = weight, shares

    def revise(self) -> None:
        first, growth, cap = self.shares
        self.teacher.revise(self.scored, self.data, min(cap, first + growth * self.round))

    def errors(self, logits: Tensor, ratios: Tensor) -> Tensor:
        return cross_entropy(logits, ratios.max(1).indices)

    def self_train(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        pool = batch.unlabelled
        q = self.teacher(to_float(pool.images))
        ratios = (q.movedim(1, -1) / self.teacher.thresholds).movedim(-1, 1)
        kept = (ratios.amax(1) >= 1) & pool.valid
        self.observe(pool, ratios, kept)
        return {
            "pseudo_label": self.weight * weighted_mean(self.errors(self(target), ratios), kept)
        }
