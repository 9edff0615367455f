from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import Batch
from shiftlearn.evaluation.classification import open_threshold
from shiftlearn.losses import entropy
from shiftlearn.methods.base import Method

TEMPERATURE, EXCLUDED = 0.05, -1e4


class DANCE(Method):
    """Cluster the target, and push each image either into a class or well away from all.

    The head is a cosine classifier, and a bank holds each target image's last feature.

        clustering = mean_T H(softmax over the similarities to the classes, the bank and the batch)
        separation = -mean_T max(|H(p) - rho|, margin),  rho = log(C) / 2
        loss = CE(source) + weight (clustering + separation)

    An image is unknown if H(p) > rho. The target may lack some classes, have others, or both.

    Saito, Kim, Sclaroff and Saenko, "Universal Domain Adaptation through Self Supervision",
    NeurIPS 2020.

    Args:
        weight: The weight of both target terms.
        margin: Entropies this near to rho are left alone.
    """

    bank: Tensor

    def __init__(
        self,
        weight: float = 0.05,
        margin: float = 0.5,
        unlabelled_ratio: float | None = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(unlabelled_ratio=unlabelled_ratio, **kwargs)
        self.weight, self.margin = weight, margin

    def build(self) -> None:
        super().build()
        pool = self.description.counts["unlabelled"]
        self.register_buffer("bank", torch.zeros(pool, self.network.width))
        self.unknown_above = open_threshold(self.classes)

    def cosines(self, features: Tensor, others: Tensor) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            return F.normalize(features) @ F.normalize(others.flatten(1)).T / TEMPERATURE

    def classify(self, features: Tensor) -> Tensor:
        return self.cosines(features, self.scored.head.weight)

    def predictions(self, images: Tensor) -> dict[str, Tensor]:
        return {"": self.classify(self.scored.with_features(images)[1])}

    def foreignness(self, logits: Tensor, features: Tensor) -> Tensor:
        return entropy(logits)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool, prototypes = batch.unlabelled, self.network.head.weight
        own, f = (self.embed(self.weak(samples))[1] for samples in (batch.labelled, pool))
        logits = self.cosines(f, prototypes)
        self.observe(pool, logits, entropy(logits) < self.unknown_above)

        self.remember(pool.index, f)
        with torch.autocast(self.device.type, enabled=False):
            banked = (F.normalize(f) / TEMPERATURE) @ self.bank.T
        stale = (~banked.any(0)).index_fill(0, pool.index, True)  # Empty, or in this batch.
        neighbours = [
            logits,
            banked.masked_fill(stale, EXCLUDED),
            self.cosines(f, f).masked_fill(pool.index[:, None] == pool.index, EXCLUDED),
        ]
        gap = (entropy(logits) - self.unknown_above).abs()
        return {
            "supervised": self.supervised(batch, self.cosines(own, prototypes)),
            "clustering": self.weight * entropy(torch.cat(neighbours, 1)).mean(),
            "separation": -self.weight * gap.clamp(min=self.margin).mean(),
        }

    @torch.no_grad()
    def remember(self, index: Tensor, features: Tensor) -> None:
        """As unit vectors. An image that repeats gets its features' mean direction."""
        index, features = ranks.concatenate(index), ranks.concatenate(F.normalize(features))
        self.bank.index_fill_(0, index, 0).index_add_(0, index, features)
        self.bank[index] = F.normalize(self.bank[index])
