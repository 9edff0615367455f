from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.losses import ramp, squared_difference, weighted_mean
from shiftlearn.methods.base import Method


class PiModel(Method):
    """Two noisy passes over each image should agree.

        loss = CE(y, p) + weight ramp(t) mean_{L, U} mean_c (p_c - p'_c)^2

    The passes share their flip, and neither is detached. In segmentation they share their whole
    geometry, so that colour jitter and the network's own noise are what sets them apart.

    Laine and Aila, "Temporal Ensembling for Semi-Supervised Learning", ICLR 2017.
    Departure: a batch has a fixed number of labelled images and CE is their mean, so `weight`
    is the paper's w_max, without its factor M / N.

    Args:
        weight: The consistency term's weight after the ramp.
        ramp_up: The ramp's length, as a share of the run.
    """

    tasks = ("classification", "segmentation")

    def __init__(self, weight: float = 30.0, ramp_up: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.weight, self.ramp_up = weight, ramp_up

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        streams = [
            (samples, self.mirror(samples)) for samples in (batch.labelled, batch.unlabelled)
        ]
        first, second = (
            self.together(*(self.weak(*stream) for stream in streams)) for _ in range(2)
        )
        self.observe(batch.unlabelled, first[1])

        pairs = zip(first, second, strict=True)
        differences = [squared_difference(a.softmax(1), b.softmax(1)).flatten() for a, b in pairs]
        valid = [samples.valid.flatten() for samples, _ in streams]
        consistency = weighted_mean(torch.cat(differences), torch.cat(valid))
        return {
            "supervised": self.supervised(batch, first[0]),
            "consistency": self.weight * ramp(self.progress, self.ramp_up) * consistency,
        }
