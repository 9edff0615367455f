from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.losses import cross_entropy, ramp, squared_difference
from shiftlearn.methods.parts.modes import untracked
from shiftlearn.methods.parts.rounds import InRounds
from shiftlearn.ood.foreignness import MOST_COMPARED, nearest

NEIGHBOURS = 9


class TSSDL(InRounds):
    """Label the pool in rounds, trust its dense parts, and pull each class's features together.

        r = 1 - D / max D,    D = the summed distance to an image's nearest features
        margin = mean_{i, j} r_i r_j (d_ij^2 if y_i = y_j, else max(0, h - d_ij^2))
        loss = CE(y, p) + ramp(t) (weight mean_U r CE(y_pool, p) + margin_weight margin
                                   + feature_weight mean_{L, U} |f - f'|^2)

    Each round sets the pool's labels and r, which is 1 on L and 0 before the first round. With
    `teacher_weight`, the second view goes through a mean teacher, whose consistency term is added.

    Shi, Gong, Ding, Ma, Tao and Zheng, "Transductive Semi-Supervised Deep Learning Using Min-Max
    Features", ECCV 2018.
    Departures: features are unit vectors, so that h suits any network. Neighbours are sought among
    4,000 pool images. The weights are our own.

    Args:
        weight: The weight of the pool's labels.
        margin_weight: The weight of the min-max feature term.
        margin: h.
        feature_weight: The weight of the two views' feature distance.
        teacher_weight: The weight of a mean teacher's term. It needs `ema_decay`.
        ramp_up: The ramp's length, as a share of the run.
    """

    pool_labels: Tensor
    pool_trust: Tensor

    def __init__(
        self,
        weight: float = 1.0,
        margin_weight: float = 1.0,
        margin: float = 1.0,
        feature_weight: float = 3.0,
        teacher_weight: float = 0.0,
        ramp_up: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(self.ema_decay or not teacher_weight, "teacher_weight needs an ema_decay, as 0.95.")
        self.weight, self.margin_weight, self.margin = weight, margin_weight, margin
        self.feature_weight, self.teacher_weight = feature_weight, teacher_weight
        self.ramp_up = ramp_up

    def build(self) -> None:
        super().build()
        count = self.description.counts["unlabelled"]
        self.register_buffer("pool_labels", torch.zeros(count, dtype=torch.long))
        self.register_buffer("pool_trust", torch.zeros(count))

    def revise(self) -> None:
        rows = self.survey("unlabelled", lambda z, f: torch.cat([z.argmax(1, True), f], 1))
        features = F.normalize(rows[:, 1:])
        with torch.autocast(self.device.type, enabled=False):
            bank = features[:: -(-len(features) // MOST_COMPARED)]
            spread = (2 - 2 * nearest(features, bank, NEIGHBOURS)[0]).relu().sqrt().sum(1)
        self.pool_labels.copy_(rows[:, 0])
        self.pool_trust.copy_(1 - spread / spread.max().clamp(min=1e-8))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        n, pool = len(batch.labelled), batch.unlabelled
        views = [torch.cat([self.weak(batch.labelled), self.weak(pool)]) for _ in range(2)]
        logits, features = self.embed(views[0])
        second = self.scored if self.teacher_weight else self.network
        with untracked(second):
            other_logits, other_features = second.with_features(views[1])
        y = torch.cat([batch.labelled.labels, self.pool_labels[pool.index]])
        r = F.pad(self.pool_trust[pool.index], (n, 0), value=1)
        self.observe(pool, y[n:], r[n:])

        f, other_f = F.normalize(features), F.normalize(other_features)
        squared = 2 - 2 * (f @ f.T).float()
        pairs = squared.where(y[:, None] == y, (self.margin - squared).relu())
        terms = {
            "pseudo_label": self.weight * (r[n:] * cross_entropy(logits[n:], y[n:])).mean(),
            "margin": self.margin_weight * (r[:, None] * r * pairs).mean(),
            "features": self.feature_weight * (f - other_f).square().sum(1).mean(),
        }
        if self.teacher_weight:
            difference = squared_difference(logits.softmax(1), other_logits.softmax(1))
            terms["consistency"] = self.teacher_weight * difference.mean()
        rise = ramp(self.progress, self.ramp_up)
        ramped = {name: rise * term for name, term in terms.items()}
        return {"supervised": self.supervised(batch, logits[:n])} | ramped
