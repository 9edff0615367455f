"""Affine warps, one matrix per image."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

GREY = 0.5


def uniform(count: int, bound: float) -> Tensor:
    """Draws from U(-bound, bound), on the host."""
    return torch.empty(count).uniform_(-bound, bound)


def send(parameters: Tensor, images: Tensor) -> Tensor:
    return parameters.to(images.device, non_blocking=True)


def matrices(a: Tensor, b: Tensor, x: Tensor, c: Tensor, d: Tensor, y: Tensor) -> Tensor:
    """(N, 2, 3) from the entries of [[a, b, x], [c, d, y]]."""
    return torch.stack([a, b, x, c, d, y], 1).view(-1, 2, 3)


def places(images: Tensor, sources: Tensor, size: Sequence[int] | None = None) -> Tensor:
    """The grid for `sample`. `sources` (N, 2, 3) maps an output pixel to the place it is read from.

    Both are measured in pixels from the middle. This skips the matrix inverse of `warp_affine`.
    """
    height, width = images.shape[2:]
    y, x = (torch.arange((1 - n) / 2, n / 2, device=images.device) for n in size or (height, width))
    units = torch.linspace(2 / max(1, width - 1), 2 / max(1, height - 1), 2, device=sources.device)
    a, b, shift = send(sources * units[:, None], images)[..., None, None].unbind(2)
    return (a * x + shift.addcmul(b, y[:, None])).permute(0, 2, 3, 1)


def sample(images: Tensor, grid: Tensor, padding: str, mode: str = "bilinear") -> Tensor:
    return F.grid_sample(images, grid, mode, padding, align_corners=True)


def warp(images: Tensor, sources: Tensor, padding: str, mode: str = "bilinear") -> Tensor:
    return sample(images, places(images, sources), padding, mode)


def random_crop(images: Tensor, size: tuple[int, ...]) -> Tensor:
    """One window for the whole batch, whose images are already framed at random."""
    y, x = (
        int(torch.randint(side - kept + 1, ()))
        for side, kept in zip(images.shape[2:], size, strict=True)
    )
    return images[..., y : y + size[0], x : x + size[1]]


def boxes(images: Tensor, largest: float, level: Tensor | None = None) -> Tensor:
    """(N, H, W): one box per image. Its sides are `level`, or a random share, of the `largest`."""
    count, _, height, width = images.shape
    x, y, half = send(torch.rand(3, count, 1), images)
    half = (half if level is None else level[:, None]) * (largest / 2)

    def within(centre: Tensor, length: int) -> Tensor:
        places = (torch.arange(length, device=images.device) + 0.5) / length
        return (places - centre).abs() < half

    return within(y, height)[:, :, None] & within(x, width)[:, None, :]


def cutout(images: Tensor, largest: float, level: Tensor | None = None) -> Tensor:
    return images.masked_fill(boxes(images, largest, level)[:, None], GREY)
