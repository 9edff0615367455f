"""Batch norm whose statistics weigh the batch's images."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from shiftlearn.errors import require
from shiftlearn.networks import Network


class WeightedBatchNorm(nn.BatchNorm2d):
    """mean = sum w x / sum w, and variance = sum w (x - mean)^2 / sum w."""

    weights: Tensor | None = None

    def forward(self, input: Tensor) -> Tensor:
        if self.weights is None or not self.training:
            return super().forward(input)
        x = input.to(self.weight.dtype)
        share = (self.weights / self.weights.sum())[:, None]
        mean = (share * x.mean((2, 3))).sum(0)
        centred = x - mean[:, None, None]
        variance = (share * centred.square().mean((2, 3))).sum(0)
        with torch.no_grad():
            assert self.running_mean is not None and self.running_var is not None
            count = self.weights.sum() * x[0, 0].numel()
            self.running_mean.data.lerp_(mean, self.momentum or 0.0)
            self.running_var.data.lerp_(
                variance * count / (count - 1).clamp(min=1), self.momentum or 0.0
            )
        scale = self.weight * (variance + self.eps).rsqrt()
        return torch.addcmul(self.bias[:, None, None], centred, scale[:, None, None]).to(
            input.dtype
        )


def make_weighted(network: Network) -> Network:
    """Replace each plain batch norm, keeping its state."""
    norms = [(name, m) for name, m in network.named_modules() if type(m) is nn.BatchNorm2d]
    require(norms, "This network has no plain batch norm to weight. Set weighted_norm to false.")
    for name, norm in norms:
        weighted = WeightedBatchNorm(norm.num_features, norm.eps, norm.momentum)
        weighted.load_state_dict(norm.state_dict())
        network.set_submodule(name, weighted)
    return network


@contextmanager
def weighing(network: nn.Module, weights: Tensor) -> Iterator[None]:
    norms = [module for module in network.modules() if isinstance(module, WeightedBatchNorm)]
    for norm in norms:
        norm.weights = weights
    try:
        yield
    finally:
        for norm in norms:
            norm.weights = None
