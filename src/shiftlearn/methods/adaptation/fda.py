import math
from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.losses import cross_entropy, entropy, weighted_mean
from shiftlearn.methods.parts.rounds import InRounds
from shiftlearn.methods.parts.thresholds import RoundLabels
from shiftlearn.methods.parts.translation import fourier
from shiftlearn.methods.parts.voting import Voting
from shiftlearn.views import to_float

SHARE, CAP = 0.34, 0.9


class FDA(Voting, InRounds):
    """Give the source the target's lowest Fourier amplitudes, with a network per band.

        h = H(p_t) / log C
        loss = sum over the networks of CE(source with that band) + weight mean (h^2 + 1e-8)^2

    After the warm-up, each round adds CE on the vote's labels for the target, where they are above
    0.9 or in their class's top third.

    Yang and Soatto, "FDA: Fourier Domain Adaptation for Semantic Segmentation", CVPR 2020.
    Departure: a round goes on from the last one's weights, and does not start afresh.

    Args:
        bands: Each network's highest swapped frequency, as a share of the shorter side.
        weight: The entropy term's weight.
        label_weight: The weight of the pseudo-labels. 0 leaves out the rounds.
    """

    tasks = ("segmentation",)

    def __init__(
        self,
        bands: tuple[float, ...] = (0.01, 0.05, 0.09),
        weight: float = 0.005,
        label_weight: float = 1.0,
        warm_up: float = 0.4,
        rounds: int = 2,
        **kwargs: Any,
    ) -> None:
        super().__init__(warm_up=warm_up, rounds=rounds, **kwargs)
        require(bands and 0 <= min(bands) <= max(bands) < 0.5, "bands are from 0 to under 0.5.")
        self.bands, self.voters = bands, len(bands)
        self.weight, self.label_weight = weight, label_weight

    def build(self) -> None:
        super().build()
        self.teacher = RoundLabels(self.network, self.classes) if self.label_weight else None

    def revise(self) -> None:
        if self.teacher:
            self.teacher.revise(self.scored, self.data, SHARE, CAP)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool, members = batch.unlabelled, self.network.members
        source, target = self.weak(batch.labelled), self.weak(pool)
        supervised = [
            self.supervised(batch, *member.levels(fourier(source, target, band)))
            for member, band in zip(members, self.bands, strict=True)
        ]
        logits = [member(target) for member in members]
        h = torch.stack(list(map(entropy, logits))) / math.log(self.classes)
        terms = {
            "supervised": torch.stack(supervised).sum(),
            "entropy": self.weight * weighted_mean((h.square() + 1e-8).square().sum(0), pool.valid),
        }
        if self.teacher and self.warm:
            label, kept = self.teacher.labels(to_float(pool.images))
            errors = torch.stack([cross_entropy(own, label) for own in logits]).sum(0)
            terms["pseudo_label"] = self.label_weight * weighted_mean(errors, kept & pool.valid)
        return terms
