from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.losses import ramp, squared_difference, weighted_mean
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import untracked
from shiftlearn.networks.network import resize


class TCSM(Method):
    """Transforming an image should transform its prediction alike.

        loss = CE(y, p) + weight ramp(t) mean_{L, U} mean_c (T(p(x))_c - p(T(x))_c)^2

    T is a flip or a quarter turn, and each pass has its own colours and noise. In version 2, which
    an `ema_decay` turns on, p(x) is the moving average's, and T also scales.

    Li, Yu, Chen, Fu and Heng, "Semi-Supervised Skin Lesion Segmentation via Transformation
    Consistent Self-Ensembling Model", BMVC 2018; version 2 is Li et al. 2020.
    Departures: a batch shares one T, so nothing is padded. CE is taken on the untransformed image.

    Args:
        weight: The consistency term's weight after the ramp.
        ramp_up: The ramp's length, as a share of the run.
        turns: Whether T may turn. It flips only if the data's `flip` allows.
    """

    tasks = ("segmentation",)

    def __init__(
        self, weight: float = 3.0, ramp_up: float = 0.5, turns: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.ramp_up, self.turns = weight, ramp_up, turns

    def transformation(self) -> Callable[[Tensor], Tensor]:
        turn, flip, zoom = (int(torch.randint(count, ())) for count in (4, 2, 3))
        scale = (0.8, 1, 1.25)[zoom] if self.average else 1

        def transform(maps: Tensor) -> Tensor:
            maps = maps.rot90(turn * self.turns, (2, 3))
            maps = maps.flip(3) if flip and self.description.flip else maps
            return resize(maps, [round(scale * side) for side in maps.shape[2:]])

        return transform

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        streams, transform = (batch.labelled, batch.unlabelled), self.transformation()
        views = [self.weak(samples) for samples in streams]
        if self.average:
            with torch.no_grad(), untracked(self.scored):
                first = [self.scored(view) for view in views]
        else:
            first = list(self.together(*views))
        second = self.together(*(transform(self.weak(samples)) for samples in streams))

        pairs = zip(first, second, strict=True)
        apart = [
            squared_difference(transform(a.softmax(1)), b.softmax(1)).flatten() for a, b in pairs
        ]
        valid = [transform(samples.valid[:, None].float()).flatten() for samples in streams]
        consistency = weighted_mean(torch.cat(apart), torch.cat(valid))
        return {
            "supervised": self.supervised(batch, self(views[0]) if self.average else first[0]),
            "consistency": self.weight * ramp(self.progress, self.ramp_up) * consistency,
        }
