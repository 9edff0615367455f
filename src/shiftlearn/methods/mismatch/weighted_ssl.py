from collections.abc import Sequence
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import functional_call

from shiftlearn import ranks
from shiftlearn.data import Batch, Draw
from shiftlearn.errors import require, require_known
from shiftlearn.losses import ramp, squared_difference
from shiftlearn.methods.parts import hypergradient
from shiftlearn.methods.parts.clustering import k_means
from shiftlearn.methods.parts.modes import higher_order, untracked
from shiftlearn.methods.parts.rounds import InRounds
from shiftlearn.methods.parts.weighted_norm import make_weighted, weighing
from shiftlearn.networks import Network


class WeightedSSL(InRounds):
    """Learn a weight per pool image or cluster, so that training lowers the loss on `val`.

        inner(theta, w) = CE(y, p) + weight ramp(t) mean_U w mean_c (p_c - p'_c)^2
        w <- clip(w - weight_lr g / rms(g), 0, 1),    g = d CE(val) / dw

    `meta` takes g through one look-ahead step, and `implicit` through the inverse Hessian. Batch
    norm weighs the images by w too. It trains on the labels of `val`, so its `val` score flatters.

    Zhao, Krishnateja, Iyer and Chen, "How Out-of-Distribution Data Hurts Semi-Supervised
    Learning", ICDM 2022.
    Departures: the pool's term is the Pi-Model's, not VAT's. Clusters are of the network's own
    features after the warm-up. g is normalised, so that one rate suits any loss.

    Args:
        weight: The consistency term's weight after the ramp.
        ramp_up: The ramp's length, as a share of the run.
        gradient: How g is found.
        clusters: The groups that share a weight. With none, each image has its own.
        weighted_norm: Whether batch norm is weighted.
        weight_lr: The typical change of a weight in one update.
        inner_lr: The look-ahead step, or the scale of the Hessian's series.
        period: Steps per update of the weights.
    """

    group: Tensor
    pool_weights: Tensor

    def __init__(
        self,
        weight: float = 30.0,
        ramp_up: float = 0.5,
        gradient: Literal["meta", "implicit"] = "meta",
        clusters: int | None = 20,
        weighted_norm: bool = True,
        weight_lr: float = 0.05,
        inner_lr: float = 0.01,
        period: int = 5,
        unlabelled_ratio: float = 2.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(rounds=1, unlabelled_ratio=unlabelled_ratio, **kwargs)
        require_known("gradient", gradient, ("meta", "implicit"))
        require(period > 0 and (clusters or 0) >= 0, "period and clusters must be positive.")
        self.weight, self.ramp_up, self.gradient = weight, ramp_up, gradient
        self.clusters, self.weighted_norm = clusters, weighted_norm
        self.weight_lr, self.inner_lr, self.period = weight_lr, inner_lr, period

    def streams(self, batch_size: int) -> dict[str, Draw]:
        return super().streams(batch_size) | {"val": Draw("val", 2 * batch_size, val_labels=True)}

    def make_network(self) -> Network:
        network = super().make_network()
        return make_weighted(network) if self.weighted_norm else network

    def build(self) -> None:
        super().build()
        count = self.description.counts["unlabelled"]
        self.register_buffer("group", torch.arange(count) % (self.clusters or count))
        self.register_buffer("pool_weights", torch.ones(self.clusters or count))

    def revise(self) -> None:
        if self.clusters:
            features = self.survey("unlabelled", lambda _, features: F.normalize(features))
            self.group.copy_(k_means(features, self.clusters, self.seed)[0])

    def inner(self, batch: Batch, weights: Tensor) -> dict[str, Tensor]:
        n, pool = len(batch.labelled), batch.unlabelled
        w = weights[self.group[pool.index]]
        with weighing(self.network, F.pad(w.repeat(2), (n, 0), value=1)):
            logits = self.network(torch.cat([self.weak(s) for s in (batch.labelled, pool, pool)]))
        first, second = logits[n:].softmax(1).chunk(2)
        self.observe(pool, first, w)
        weight = self.weight * ramp(self.progress, self.ramp_up)
        return {
            "supervised": self.supervised(batch, logits[:n]),
            "consistency": weight * (w * squared_difference(first, second)).mean(),
        }

    def slope(self, batch: Batch) -> Tensor:
        """g."""
        theta = {name: p for name, p in self.network.named_parameters() if p.requires_grad}
        weights, view = self.pool_weights.clone().requires_grad_(), self.weak(batch.val)

        def outer(values: Sequence[Tensor]) -> Tensor:
            logits = functional_call(self.network, dict(zip(theta, values, strict=True)), view)
            return self.criterion([logits], batch.val.labels)

        find = getattr(hypergradient, self.gradient)
        with untracked(self.network), higher_order():
            inner = sum(self.inner(batch, weights).values())
            return ranks.mean(find(inner, outer, list(theta.values()), weights, self.inner_lr))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        if self.warm and self.step % self.period == 0:
            g = self.slope(batch)
            step = F.normalize(g, dim=0, eps=1e-30) * g.count_nonzero().sqrt()
            self.pool_weights.sub_(self.weight_lr * step).clamp_(0, 1)
        return self.inner(batch, self.pool_weights)
