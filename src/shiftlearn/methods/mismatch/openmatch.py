from typing import Any

import torch
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.losses import binary_entropy, cross_entropy, one_hot, ramp, weighted_mean
from shiftlearn.methods.parts.inliers import of_top_class, one_vs_all_loss
from shiftlearn.methods.parts.rounds import Selecting


class OpenMatch(Selecting):
    """One-vs-all heads pick the pool's inliers, and FixMatch trains on those.

        o_k = the probability that an image is an inlier of class k
        on L: CE(y, p) - log o_y - min_{k != y} log(1 - o_k)
        on U: ramp(t) (entropy_weight mean_k H(o_k) + consistency_weight 2 sum_k (o_k - o'_k)^2)
        after the warm-up: weight FixMatch, where the top class had o > 0.5 at the last round

    o and o' come from two weak views, and neither is detached.

    Saito, Kim and Saenko, "OpenMatch: Open-set Consistency Regularization for Semi-supervised
    Learning with Outliers", NeurIPS 2021.
    Departures: FixMatch takes the inliers of the same batch, not a batch of its own, and the
    paper has no ramp.

    Args:
        weight: The weight of FixMatch's term.
        threshold: The confidence from which a pseudo-label counts.
        entropy_weight: The weight of the heads' entropy after the ramp.
        consistency_weight: The weight of their consistency after the ramp.
        ramp_up: The ramp's length, as a share of the run.
    """

    def __init__(
        self,
        weight: float = 1.0,
        threshold: float = 0.0,
        entropy_weight: float = 0.1,
        consistency_weight: float = 0.5,
        ramp_up: float = 0.3,
        unlabelled_ratio: float = 2.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(unlabelled_ratio=unlabelled_ratio, **kwargs)
        self.weight, self.threshold, self.ramp_up = weight, threshold, ramp_up
        self.entropy_weight, self.consistency_weight = entropy_weight, consistency_weight

    def branches(self) -> dict[str, nn.Module]:
        return {"inlier": nn.Linear(self.network.width, self.classes, bias=False)}

    def foreignness(self, logits: Tensor, features: Tensor) -> Tensor:
        return -of_top_class(self.scored.branches["inlier"](features), logits)

    def select(self, belongs: Tensor) -> Tensor:
        return belongs > 0.5

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool = batch.unlabelled
        views = [self.weak(batch.labelled), self.weak(pool), self.weak(pool)]
        views += [self.strong(pool)] if self.warm else []
        (logits, features), sizes = self.embed(*views), [len(view) for view in views]
        labelled, weak, _, *strong = logits.split(sizes)
        inlier, first, second, *_ = self.network.branches["inlier"](features).float().split(sizes)

        rise = ramp(self.progress, self.ramp_up)
        difference = 2 * (first.sigmoid() - second.sigmoid()).square().sum(1).mean()
        terms = {
            "supervised": self.supervised(batch, labelled),
            "one_vs_all": one_vs_all_loss(
                inlier, one_hot(batch.labelled.labels, self.classes)
            ).mean(),
            "entropy": rise
            * self.entropy_weight
            * binary_entropy(torch.cat([first, second])).mean(),
            "consistency": rise * self.consistency_weight * difference,
        }
        if self.warm:
            (confidence, label), selected = weak.softmax(1).max(1), self.selected[pool.index]
            confident = confidence >= self.threshold
            self.observe(pool, weak, selected & confident)
            errors = confident * cross_entropy(strong[0], label)
            terms["pseudo_label"] = self.weight * weighted_mean(errors, selected)
        return terms
