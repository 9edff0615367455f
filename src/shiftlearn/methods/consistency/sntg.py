from typing import Any, Literal

import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.errors import require_known
from shiftlearn.losses import ramp, squared_difference
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.memory import PredictionMemory
from shiftlearn.methods.parts.virtual_adversary import virtual_adversarial

WEIGHTS = {"PiModel": 30.0, "TemporalEnsembling": 30.0, "VAT": 1.0}


class SNTG(Method):
    """A consistency method whose teacher also says which images should have close features.

        d^2 = mean_k (f_ik - f_jk)^2,  for i in the batch's first half and j in its second
        graph = mean (d^2 if the teacher gives i and j one label, else max(0, 1 - d)^2)
        loss = CE(y, p) + ramp(t) (weight consistency + graph_weight graph)

    The teacher is the second pass, the temporal ensemble or the clean pass. Labelled images keep
    their true labels.

    Luo, Zhu, Li, Ren and Zhang, "Smooth Neighbors on Teacher Graphs for Semi-Supervised
    Learning", CVPR 2018.

    Args:
        over: The method whose consistency term, on L and U, this adds to.
        weight: That term's weight after the ramp. By default, that method's own.
        graph_weight: The graph term's weight after the ramp. The paper's is 0.4 of `weight`.
        ramp_up: The ramp's length, as a share of the run.
        decay: Temporal Ensembling's.
        radius: VAT's.
    """

    def __init__(
        self,
        over: Literal["PiModel", "TemporalEnsembling", "VAT"] = "PiModel",
        weight: float | None = None,
        graph_weight: float = 1.0,
        ramp_up: float = 0.5,
        decay: float = 0.6,
        radius: float = 0.15,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_known("method to add SNTG to,", over, WEIGHTS)
        self.over, self.weight = over, WEIGHTS[over] if weight is None else weight
        self.graph_weight, self.ramp_up = graph_weight, ramp_up
        self.decay, self.radius = decay, radius

    def build(self) -> None:
        super().build()
        if self.over == "TemporalEnsembling":
            images = sum(self.description.counts[role] for role in ("labelled", "unlabelled"))
            self.memory = PredictionMemory(images, self.classes, self.decay)

    def consistency(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The student's logits, the teacher's probabilities, and each image's term."""
        streams = [(s, self.mirror(s)) for s in (batch.labelled, batch.unlabelled)]
        view = torch.cat([self.weak(*stream) for stream in streams])
        if self.over == "VAT":
            logits, change = virtual_adversarial(self, view, self.radius)
            return logits, logits.softmax(1), change
        logits = self.network(view)
        if self.over == "PiModel":
            teacher = self.network(torch.cat([self.weak(*stream) for stream in streams])).softmax(1)
        else:
            pool_rows = batch.unlabelled.index + self.description.counts["labelled"]
            rows = torch.cat([batch.labelled.index, pool_rows])
            teacher = self.memory.exchange(rows, logits.softmax(1))
        return logits, teacher, teacher.any(1) * squared_difference(logits.softmax(1), teacher)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        n = len(batch.labelled)
        with self.network.recording() as recorded:
            logits, teacher, consistency = self.consistency(batch)
        self.observe(batch.unlabelled, teacher[n:], teacher[n:].any(1))

        half, features = len(logits) // 2, recorded[0].flatten(1).float()
        labels = torch.cat([batch.labelled.labels, teacher[n:].argmax(1)])
        known = torch.cat([batch.labelled.valid, teacher[n:].any(1)])
        squared = squared_difference(features[:half], features[-half:])
        apart = (1 - squared.clamp(min=1e-12).sqrt()).relu().square()
        graph = known[:half] * known[-half:] * squared.where(labels[:half] == labels[-half:], apart)
        rise = ramp(self.progress, self.ramp_up)
        return {
            "supervised": self.supervised(batch, logits[:n]),
            "consistency": rise * self.weight * consistency.mean(),
            "graph": rise * self.graph_weight * graph.mean(),
        }
