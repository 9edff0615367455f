from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.losses import cross_entropy, one_hot, weighted_mean
from shiftlearn.methods.parts.levels import ThreeLevels

AUXILIARY_SHARE, CONFIDENT, BALANCE = 0.1, 0.95, 0.2


class MaxSquare(ThreeLevels):
    """Maximise the target's squared probabilities, whose gradient easy classes do not swamp.

        loss = CE(source) - weight mean_T mean_c p_c^2 / 2,  after the warm-up

    With `image_weights`, an image's term is -(1 / C) sum w p^2 instead. A pixel whose class has
    N_c of the image's N has w = 1 / (N_c^0.2 N^0.8). An auxiliary head learns the argmax
    of both heads' mean p, where either is above 0.95.

    Chen, Xue and Cai, "Domain Adaptation for Semantic Segmentation with Maximum Squares Loss",
    ICCV 2019.

    Args:
        weight: The target term's weight.
        image_weights: Whether to balance the classes within each image. For segmentation.
    """

    tasks = ("classification", "segmentation")

    def __init__(self, weight: float = 1.0, image_weights: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.weight, self.image_weights = weight, image_weights

    def build(self) -> None:
        require(self.task == "segmentation" or not self.image_weights, "image_weights needs masks.")
        super().build()

    def squares(self, p: Tensor, valid: Tensor) -> Tensor:
        if not self.image_weights:
            return weighted_mean(p.square().mean(1), valid) / 2
        own = one_hot(p.max(1).indices, self.classes) * valid[:, None]
        counts = own.sum((2, 3), keepdim=True)
        w = 1 / (counts**BALANCE * counts.sum(1, keepdim=True) ** (1 - BALANCE)).clamp(min=1)
        return ((own * w).sum(1) * p.square().mean(1)).sum() / len(p)

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        if not self.warm:
            return super().align(batch, source, target)
        levels, (logits, *auxiliary) = self.both(source, target)
        p, valid = logits.softmax(1), batch.unlabelled.valid
        self.observe(batch.unlabelled, p)
        terms = {
            "supervised": self.supervised(batch, *levels),
            "squares": -self.weight * self.squares(p, valid),
        }
        for second in auxiliary[:1]:
            both = torch.stack([p, second.softmax(1)]).detach()
            kept = (both.amax((0, 2)) > CONFIDENT) & valid
            errors = weighted_mean(cross_entropy(second, both.sum(0).max(1).indices), kept)
            terms["guidance"] = AUXILIARY_SHARE * self.weight * errors
        return terms
