from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.losses import ramp, squared_difference, weighted_mean
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import untracked


class MeanTeacher(Method):
    """The network should agree with a moving average of its own weights.

        teacher <- ema_decay teacher + (1 - ema_decay) student
        loss = CE(y, p) + weight ramp(t) mean_U mean_c (p_c - sg p_teacher,c)^2

    The two see independent views, both in training mode. The teacher is the one scored.

    Tarvainen and Valpola, "Mean Teachers Are Better Role Models", NeurIPS 2017.
    Departures: consistency covers the pool only, as in Oliver et al. 2018. The teacher's stored
    batch-norm statistics are an average of the student's.

    Args:
        weight: The consistency term's weight after the ramp.
        ramp_up: The ramp's length, as a share of the run.
    """

    tasks = ("classification", "segmentation")

    def __init__(
        self, weight: float = 30.0, ramp_up: float = 0.5, ema_decay: float = 0.95, **kwargs: Any
    ) -> None:
        super().__init__(ema_decay=ema_decay, **kwargs)
        require(ema_decay, "MeanTeacher needs an ema_decay above 0.")
        self.weight, self.ramp_up = weight, ramp_up

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool = batch.unlabelled
        with torch.no_grad(), untracked(self.scored):
            teacher = self.scored(self.weak(pool)).softmax(1)
        self.observe(pool, teacher)

        labelled, student = self.together(self.weak(batch.labelled), self.weak(pool))
        consistency = weighted_mean(squared_difference(student.softmax(1), teacher), pool.valid)
        return {
            "supervised": self.supervised(batch, labelled),
            "consistency": self.weight * ramp(self.progress, self.ramp_up) * consistency,
        }
