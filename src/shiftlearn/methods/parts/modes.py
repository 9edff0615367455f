"""Run a network in another way for one pass."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel

from shiftlearn.compiling import compiling
from shiftlearn.networks.classifiers import MeanOnlyBatchNorm

_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.SyncBatchNorm, MeanOnlyBatchNorm)


def frozen(network: nn.Module, *inputs: Tensor) -> Tensor:
    """A pass whose gradient reaches the inputs but not the network."""
    return functional_call(network, {k: p.detach() for k, p in network.named_parameters()}, inputs)


def reversed_gradient(features: Tensor, progress: float) -> Tensor:
    """The same values, whose gradient is multiplied by 1 - 2 / (1 + exp(-10 progress))."""
    return features.detach() - math.tanh(5 * progress) * (features - features.detach())


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """No dropout or noise, and the stored batch-norm statistics."""
    modes = [(module, module.training) for module in network.modules()]
    network.eval()
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


@contextmanager
def untracked(network: nn.Module, enabled: bool = True) -> Iterator[None]:
    """Batch norm uses the batch's statistics, as usual, but does not store them."""
    modules = network.modules() if enabled else ()
    norms = [(module, module.momentum) for module in modules if isinstance(module, _NORMS)]
    for norm, _ in norms:
        norm.momentum = 0.0
    try:
        yield
    finally:
        for norm, momentum in norms:
            norm.momentum = momentum


def stored(network: nn.Module) -> AbstractContextManager[None]:
    """Batch norm uses its stored statistics, as in scoring. Dropout goes on."""
    return evaluating(nn.ModuleList(m for m in network.modules() if isinstance(m, _NORMS)))


@contextmanager
def higher_order() -> Iterator[None]:
    """For second derivatives and forward mode, which fused attention and compiled passes lack."""
    with sdpa_kernel(SDPBackend.MATH), compiling(False):
        yield
