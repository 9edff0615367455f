"""The term of virtual adversarial training."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.losses import divergence
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import untracked

PROBE = 0.03
"""The probe's size per value. The paper's 1e-6 would vanish in half precision."""


def scaled(direction: Tensor, size: float) -> Tensor:
    """The direction, with a root mean square of `size` in each image."""
    length = size * math.sqrt(direction[0].numel())
    return length * F.normalize(direction.flatten(1), eps=1e-30).view(direction.shape)


def virtual_adversarial(method: Method, images: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    """The clean logits, and KL(sg p(x) || p(x + r)) for the r of size `radius` that most raises it.

    x is the normalised image, and r comes from one power iteration.
    """
    network = method.network
    x = network.normalise(images)
    probe = scaled(torch.randn_like(x), PROBE).requires_grad_()

    def logits(inputs: Tensor) -> Tensor:
        method.reseed("virtual adversary")  # Other dropout would swamp the probe.
        return network.from_normalised(inputs)[0]

    clean = logits(x)
    p = clean.detach().softmax(1)
    with untracked(network):
        [slope] = torch.autograd.grad(divergence(logits(x + probe), p).sum(), probe)
        return clean, divergence(network.from_normalised(x + scaled(slope, radius))[0], p)
