"""Noise images, as a contaminant for the pool."""

import torch
from torch import Tensor

from shiftlearn.description import Shape

NOISES = ("gaussian", "uniform")


def noise(kind: str, count: int, shape: Shape) -> Tensor:
    """Independent pixels: uniform on [0, 1], or N(0.5, 1) clipped to it (Liang et al. 2018)."""
    generator = torch.Generator().manual_seed(0)
    images = torch.empty(count, *shape, dtype=torch.uint8)
    for part in images.split(256):
        if kind == "uniform":
            part.random_(256, generator=generator)
        else:
            values = torch.normal(127.5, 255, part.shape, generator=generator)
            part.copy_(values.round().clamp(0, 255))
    return images
