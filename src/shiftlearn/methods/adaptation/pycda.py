from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.losses import cross_entropy, image_means, weighted_mean
from shiftlearn.methods.parts.levels import SourceShares

CELLS = (1, 4, 8)


class PyCDA(SourceShares):
    """The network labels a pyramid of itself: pixels, squares of 4 and 8, and the whole image.

        loss = CE(source) + weight sum_sides mean_{max p > threshold} CE(argmax p, p)
               + prior_weight mean_c BCE(the source's share of c, the image's mean p_c)

    A square's p is the softmax of its mean logits. Both target terms follow the warm-up.

    Lian, Lv, Duan and Gong, "Constructing Self-Motivated Pyramid Curriculums for Cross-Domain
    Semantic Segmentation: A Non-Adversarial Approach", ICCV 2019.

    Args:
        weight: The weight of the pixels and squares.
        prior_weight: The weight of the whole image.
        threshold: The confidence above which a label counts.
    """

    def __init__(
        self, weight: float = 0.01, prior_weight: float = 0.1, threshold: float = 0.5, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.prior_weight, self.threshold = weight, prior_weight, threshold

    def self_taught(self, logits: Tensor, valid: Tensor, side: int) -> Tensor:
        logits, inside = (F.avg_pool2d(x, side, ceil_mode=True) for x in (logits, valid.float()))
        confidence, label = logits.detach().softmax(1).max(1)
        return weighted_mean(
            cross_entropy(logits, label), (confidence > self.threshold) & (inside == 1)
        )

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        if not self.warm:
            return super().align(batch, source, target)
        (levels, (logits, *_)), valid = self.both(source, target), batch.unlabelled.valid
        pyramid = torch.stack([self.self_taught(logits, valid, side) for side in CELLS])
        odds = image_means(logits.softmax(1), valid).logit(1e-6)
        prior = F.binary_cross_entropy_with_logits(odds, self.class_shares.expand_as(odds))
        return {
            "supervised": self.supervised(batch, *levels),
            "pyramid": self.weight * pyramid.sum(),
            "class_prior": self.prior_weight * prior,
        }
