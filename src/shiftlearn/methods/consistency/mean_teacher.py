import math
from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.losses import ramp, squared_difference, weighted_mean
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import untracked
from shiftlearn.methods.parts.self_training import half_of_the_classes


class MeanTeacher(Method):
    """The network should agree with a moving average of its own weights.

        teacher <- ema_decay teacher + (1 - ema_decay) student
        loss = CE(y, p) + weight ramp(t) mean_U mean_c (p_c - sg p_teacher,c)^2

    The two see independent views, both in training mode. The teacher is the one scored. For
    self-ensembling with uncertainty (Zhou et al. 2022), its p is a mean of several noisy passes,
    and only the predictions of low entropy count, within a random half of the classes.

    Tarvainen and Valpola, "Mean Teachers Are Better Role Models", NeurIPS 2017.
    Departures: consistency covers the pool only, as in Oliver et al. 2018. The teacher's stored
    batch-norm statistics are an average of the student's.

    Args:
        weight: The consistency term's weight after the ramp.
        ramp_up: The ramp's length, as a share of the run.
        passes: The teacher's passes.
        uncertainty: The limit on H(p) / log C at the start, from which it rises to 1.
        class_drop: Whether to leave out half of each image's predicted classes.
    """

    tasks = ("classification", "segmentation")

    def __init__(
        self,
        weight: float = 30.0,
        ramp_up: float = 0.5,
        ema_decay: float = 0.95,
        passes: int = 1,
        uncertainty: float | None = None,
        class_drop: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(ema_decay=ema_decay, **kwargs)
        require(ema_decay and passes > 0, "MeanTeacher needs an ema_decay and passes above 0.")
        self.weight, self.ramp_up = weight, ramp_up
        self.passes, self.uncertainty, self.class_drop = passes, uncertainty, class_drop

    def build(self) -> None:
        require(self.task == "segmentation" or not self.class_drop, "class_drop needs masks.")
        super().build()

    def trust(self, teacher: Tensor, valid: Tensor) -> Tensor:
        if self.uncertainty is not None:
            limit = self.uncertainty + (1 - self.uncertainty) * ramp(self.progress, 1)
            valid = valid & (torch.special.entr(teacher).sum(1) < limit * math.log(self.classes))
        return valid & half_of_the_classes(teacher.max(1).indices) if self.class_drop else valid

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool = batch.unlabelled
        with torch.no_grad(), untracked(self.scored):
            passes = [self.scored(self.weak(pool)).softmax(1) for _ in range(self.passes)]
        teacher = torch.stack(passes).mean(0)
        kept = self.trust(teacher, pool.valid)
        self.observe(pool, teacher, kept)

        labelled, student = self.together(self.weak(batch.labelled), self.weak(pool))
        consistency = weighted_mean(squared_difference(student.softmax(1), teacher), kept)
        return {
            "supervised": self.supervised(batch, labelled),
            "consistency": self.weight * ramp(self.progress, self.ramp_up) * consistency,
        }
