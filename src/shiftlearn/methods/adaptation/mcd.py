from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from shiftlearn.data import Batch, Task
from shiftlearn.errors import require
from shiftlearn.losses import weighted_mean
from shiftlearn.methods.parts.two_heads import TwoHeads, both_heads
from shiftlearn.training.optimizers import descend


class MCD(TwoHeads):
    """Two heads learn to disagree on the target, and the encoder to make them agree.

        d = mean over the target and the classes of |p1 - p2|

    Each batch has three steps, with fresh passes: the heads descend CE1 + CE2 - weight d; the
    encoder descends weight d, several times; and all descend CE1 + CE2.
    The warm-up has only the last.

    Saito, Watanabe, Ushiku and Harada, "Maximum Classifier Discrepancy for Unsupervised Domain
    Adaptation", CVPR 2018.
    Departures: the paper's first step comes last here. A classifier's heads are linear.

    Args:
        weight: The weight of d.
        repeats: The encoder's steps on d. The paper has 4.
    """

    tasks = ("classification", "segmentation")

    def __init__(self, weight: float = 1.0, repeats: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require(
            repeats > 0 != self.recipe.backbone_rate,
            "The encoder must train, at least once a batch.",
        )
        self.weight, self.repeats = weight, repeats

    def check(self, task: Task) -> None:
        super().check(task)
        require(self.trainer.precision != "16-mixed", "The inner steps underflow in 16-mixed.")

    def make_optimizers(self) -> dict[str, Optimizer]:
        halves = {"network": True, "heads": False}
        own = {name: self.recipe.build(self.network, backbone) for name, backbone in halves.items()}
        return super().make_optimizers() | own

    def source_loss(self, batch: Batch, maps: list[Tensor], source: Tensor) -> Tensor:
        first, second = both_heads(self.network, maps, source)
        return self.supervised(batch, first) + self.supervised(batch, second)

    def discrepancy(self, maps: list[Tensor], target: Tensor) -> Tensor:
        first, second = both_heads(self.network, maps, target)
        return (first.softmax(1) - second.softmax(1)).abs().mean(1)

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        encode, parts = self.network.encode, self.optimizer.parts

        def d(maps: list[Tensor]) -> Tensor:
            return self.weight * weighted_mean(
                self.discrepancy(maps, target), batch.unlabelled.valid
            )

        if self.warm:
            with torch.no_grad():
                own, other = self.both(source, target, encode)
            descend(self.source_loss(batch, own, source) - d(other), parts["heads"])
            for _ in range(self.repeats):
                self.figures["train/discrepancy"] = left = d(encode(target))
                descend(left, parts["network"])
        return {"supervised": self.source_loss(batch, encode(source), source)}
