import math
from typing import Any

from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.losses import entropy, image_means, weighted_mean
from shiftlearn.methods.parts.levels import SourceShares

AUXILIARY_SHARE = 0.2


class MinEnt(SourceShares):
    """Make the predictions on the target domain confident.

        E = mean over target pixels of H(p) / log C
        prior = sum_c max(0, mu q_c - m_c)
        loss = CE(source) + weight (E(main) + 0.2 E(auxiliary)) + prior_weight prior

    q is the source's share of each class, and m the mean of p over one target image.

    Vu, Jain, Bucher, Cord and Perez, "ADVENT: Adversarial Entropy Minimization for Domain
    Adaptation in Semantic Segmentation", CVPR 2019.

    Args:
        weight: The weight of the target term on the main head.
        entropy_range: Count only this share of each image's pixels, those of highest entropy.
            The paper's MinEnt+ER has 0.3.
        prior_weight: The weight of the class prior, which the paper uses for SYNTHIA.
        prior_slack: mu, the part of its source share that a class may shrink to for free.
    """

    def __init__(
        self,
        weight: float = 0.1,
        entropy_range: float = 1.0,
        prior_weight: float = 0.0,
        prior_slack: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(0 < entropy_range <= 1, "entropy_range is a share above 0, up to 1.")
        self.weight, self.entropy_range = weight, entropy_range
        self.prior_weight, self.prior_slack = prior_weight, prior_slack

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        own, other = self.both(source, target)
        terms = {"supervised": self.supervised(batch, *own)} | self.adapt(batch, own, other)
        if self.prior_weight:
            shares = image_means(other[0].softmax(1), batch.unlabelled.valid)
            lack = (self.prior_slack * self.class_shares - shares).relu()
            terms["class_prior"] = self.prior_weight * lack.sum(1).mean()
        return terms

    def over_levels(self, terms: list[Tensor]) -> Tensor:
        main, *auxiliary = terms
        return self.weight * (main + AUXILIARY_SHARE * sum(auxiliary))

    def adapt(self, batch: Batch, source: list[Tensor], target: list[Tensor]) -> dict[str, Tensor]:
        valid = batch.unlabelled.valid
        return {"entropy": self.over_levels([self._entropy(logits, valid) for logits in target])}

    def _entropy(self, logits: Tensor, valid: Tensor) -> Tensor:
        pixels, valid = (entropy(logits) / math.log(logits.shape[1])).flatten(1), valid.flatten(1)
        if self.entropy_range < 1:
            rank = (pixels * valid).argsort(1, descending=True).argsort(1)
            valid = valid & (rank < self.entropy_range * valid.sum(1, keepdim=True))
        return weighted_mean(pixels, valid)
