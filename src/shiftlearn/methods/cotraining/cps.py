from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.losses import cross_entropy, ramp, weighted_mean
from shiftlearn.methods.parts.voting import Voting


class CPS(Voting):
    """Two networks label the images for each other, with no threshold.

        loss = CE1 + CE2 + weight ramp(t) mean_{L, U} (CE(argmax p2, p1) + CE(argmax p1, p2))

    With `cutmix`, the cross term covers the pool alone: labels come from the plain images, and both
    they and the images are then mixed.

    Chen, Yuan, Zeng and Wang, "Semi-Supervised Semantic Segmentation with Cross Pseudo
    Supervision", CVPR 2021.
    Departures: the ramp is from the medical version, and the paper has none. The paper scores the
    first network alone, which is `network_1` here.

    Args:
        weight: The cross term's weight after the ramp.
        ramp_up: The ramp's length, as a share of the run.
        cutmix: Whether to mix the pool's images.
    """

    tasks = ("segmentation",)

    def __init__(
        self, weight: float = 1.0, ramp_up: float = 0.5, cutmix: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.ramp_up, self.cutmix = weight, ramp_up, cutmix

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        members, valid = self.network.members, batch.unlabelled.valid
        view, pool = self.weak(batch.labelled), self.weak(batch.unlabelled)
        levels = [member.levels(view) for member in members]
        if self.cutmix:
            with torch.no_grad():
                labels = [member(pool).max(1).indices for member in members]
            pool, valid, *labels = self.views.cutmix(pool, valid, *labels)
            cross = _crossed([member(pool) for member in members], valid, labels)
        else:
            cross = _crossed([member(pool) for member in members], valid)
            cross = (cross + _crossed([own[0] for own in levels], batch.labelled.valid)) / 2
        return {
            "supervised": self.supervised(batch, *levels[0]) + self.supervised(batch, *levels[1]),
            "cross": self.weight * ramp(self.progress, self.ramp_up) * cross,
        }


def _crossed(logits: list[Tensor], valid: Tensor, labels: list[Tensor] | None = None) -> Tensor:
    first, second = labels or [own.max(1).indices for own in logits]
    return weighted_mean(cross_entropy(logits[0], second) + cross_entropy(logits[1], first), valid)
