"""MixUp (Zhang et al. 2018), with a share drawn per image."""

import torch
from torch import Tensor
from torch.distributions import Beta

from shiftlearn.views.geometry import send


def shares(images: Tensor, alpha: float) -> Tensor:
    """(N,) draws from Beta(alpha, alpha)."""
    return send(Beta(alpha, alpha).sample((len(images),)), images)


def mix(first: Tensor, second: Tensor, share: Tensor) -> Tensor:
    """share first + (1 - share) second."""
    return second.lerp(first, share.view(-1, *[1] * (first.ndim - 1)))


def mix_up(images: Tensor, targets: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Each image and target mixed with a shuffled partner's, and kept nearer to itself."""
    share, partner = shares(images, alpha), send(torch.randperm(len(images)), images)
    share = share.maximum(1 - share)
    return mix(images, images[partner], share), mix(targets, targets[partner], share)
