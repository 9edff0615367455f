from typing import Any

import torch
from torch import Tensor, nn

from shiftlearn.data import Batch, Draw
from shiftlearn.errors import require
from shiftlearn.losses import one_hot
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.average import RunningMean
from shiftlearn.methods.parts.modes import higher_order


class Centroids(nn.Module):
    """From features to log K, with a projection W_c and a centroid e_c per class."""

    def __init__(self, width: int, classes: int, size: int, length: float, decay: float) -> None:
        super().__init__()
        self.projections, self.length = nn.Parameter(torch.randn(classes, size, width)), length
        self.projections.data *= length / width**0.5
        self.sums = RunningMean(length * torch.randn(classes, size) / classes, decay)
        self.shares = RunningMean(torch.full((classes, 1), 1 / classes), decay)

    def project(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return torch.einsum(
                "nd,csd->ncs", features.to(self.projections.dtype), self.projections
            )

    def forward(self, features: Tensor) -> Tensor:
        centroids = self.sums.value / self.shares.value.clamp(min=1e-12)
        return -(self.project(features) - centroids).square().mean(2) / (2 * self.length**2)

    def follow(self, features: Tensor, targets: Tensor) -> None:
        self.sums(targets[..., None] * self.project(features.detach()))
        self.shares(targets[..., None])


class DUQ(Method):
    """Classify by closeness to class centroids, so that far from all of them means foreign.

        K_c = exp(-mean_k (W_c f - e_c)_k^2 / (2 length_scale^2))
        loss = mean_c BCE(y_c, K_c) + penalty_weight (|grad_x sum_c K_c|_2 - 1)^2

    e_c is a moving average of W_c f over class c, and x the normalised image. The logits are
    log K. It uses no pool.

    Van Amersfoort, Smith, Teh and Gal, "Uncertainty Estimation Using a Single Deep Deterministic
    Neural Network", ICML 2020.
    Departure: the centroids follow the training pass, not a further one after the step.

    Args:
        penalty_weight: The weight of the two-sided gradient penalty.
        length_scale: The kernel's width.
        centroid_size: The rows of each W_c.
        decay: That of the centroids. The paper's long runs use 0.999.
    """

    def __init__(
        self,
        penalty_weight: float = 0.05,
        length_scale: float = 0.1,
        centroid_size: int = 64,
        decay: float = 0.99,
        lr: float = 0.002,
        **kwargs: Any,
    ) -> None:
        super().__init__(lr=lr, dice=0.0, **kwargs)
        require(
            min(length_scale, centroid_size) > 0, "length_scale and centroid_size must be positive."
        )
        self.penalty_weight, self.kernel = penalty_weight, (centroid_size, length_scale, decay)

    def streams(self, batch_size: int) -> dict[str, Draw]:
        return {"labelled": Draw("labelled", batch_size)}

    def branches(self) -> dict[str, nn.Module]:
        return {"centroids": Centroids(self.network.width, self.classes, *self.kernel)}

    def classify(self, features: Tensor) -> Tensor:
        return self.scored.branches["centroids"](features)

    def predictions(self, images: Tensor) -> dict[str, Tensor]:
        return {"": self.classify(self.scored.with_features(images)[1])}

    def foreignness(self, logits: Tensor, features: Tensor) -> Tensor:
        return -logits.amax(1)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        centroids: Any = self.network.branches["centroids"]
        x = self.network.normalise(self.weak(batch.labelled)).requires_grad_()
        with self.network.recording() as recorded, higher_order():
            self.network.from_normalised(x)
        log_k = centroids(features := recorded[0].flatten(1))
        y = one_hot(batch.labelled.labels, log_k.shape[1])
        centroids.follow(features, y)

        errors = -y * log_k - (1 - y) * (-log_k.expm1()).clamp(min=1e-6).log()
        terms = {
            "supervised": (self.criterion.weights[batch.labelled.labels] * errors.mean(1)).mean()
        }
        if self.penalty_weight:
            [slope] = torch.autograd.grad(log_k.exp().sum(), x, create_graph=True)
            terms["penalty"] = (
                self.penalty_weight * (slope.flatten(1).norm(dim=1) - 1).square().mean()
            )
        return terms
