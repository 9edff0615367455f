from typing import Any

import torch
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.losses import one_hot, soft_cross_entropy
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.inliers import EMBEDDING, one_vs_all_loss


class IOMatch(Method):
    """Give foreign images a class of their own, so that the whole pool is trained on.

        q_k = p_k o_k,    q_foreign = sum_k p_k (1 - o_k),    from the weak view
        loss = CE(y, p) + one-vs-all(y, o)
               + weight mean_U [max p >= threshold, q_foreign < 0.5] CE(p(weak), p(strong))
               + open_weight mean_U [max q >= open_threshold] CE(q, open head(strong))

    o_k is the probability of an inlier of class k. Those heads and the open one, with C + 1
    classes, sit on a projection of the features.

    Li, Qi, Shi and Gao, "IOMatch: Simplifying Open-Set Semi-Supervised Learning with Joint
    Inliers and Outliers Utilization", ICCV 2023.
    Departures: the weak view has a pass of its own, and there is no distribution alignment, as in
    the authors' CIFAR-10 recipe.

    Args:
        weight: The weight of the seen classes' pseudo-labels.
        open_weight: The weight of the open head's term.
        threshold: The confidence from which a pseudo-label counts.
        open_threshold: Likewise for the open head.
        warm_up: The share of the run without the open head's term.
    """

    def __init__(
        self,
        weight: float = 1.0,
        open_weight: float = 1.0,
        threshold: float = 0.95,
        open_threshold: float = 0.5,
        warm_up: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.open_weight, self.warm_up = weight, open_weight, warm_up
        self.threshold, self.open_threshold = threshold, open_threshold

    def branches(self) -> dict[str, nn.Module]:
        width, classes = self.network.width, self.classes
        return {
            "project": nn.Sequential(
                nn.Linear(width, width), nn.ReLU(), nn.Linear(width, EMBEDDING)
            ),
            "inlier": nn.Linear(EMBEDDING, classes, bias=False),
            "open": nn.Linear(EMBEDDING, classes + 1),
        }

    def foreignness(self, logits: Tensor, features: Tensor) -> Tensor:
        heads = self.scored.branches
        open_logits = heads["open"](heads["project"](features))
        return open_logits[:, -1] - open_logits[:, :-1].logsumexp(1)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        n, pool, heads = len(batch.labelled), batch.unlabelled, self.network.branches
        with torch.no_grad():
            logits, features = self.embed(self.weak(pool))
            p, o = logits.softmax(1), heads["inlier"](heads["project"](features)).float().sigmoid()
        q = torch.cat([p * o, (p * (1 - o)).sum(1, keepdim=True)], 1)
        inlier = (p.amax(1) >= self.threshold) & (q[:, -1] < 0.5)
        clear = (q.amax(1) >= self.open_threshold) & (self.progress >= self.warm_up)
        self.observe(pool, p, inlier)

        logits, features = self.embed(self.weak(batch.labelled), self.strong(pool))
        projected, y = heads["project"](features), one_hot(batch.labelled.labels, self.classes)
        open_errors = soft_cross_entropy(heads["open"](projected[n:]).float(), q)
        return {
            "supervised": self.supervised(batch, logits[:n]),
            "one_vs_all": one_vs_all_loss(heads["inlier"](projected[:n]).float(), y).mean(),
            "pseudo_label": self.weight * (inlier * soft_cross_entropy(logits[n:], p)).mean(),
            "open": self.open_weight * (clear * open_errors).mean(),
        }
