"""RandAugment (Cubuk et al. 2020) with the operations and ranges of FixMatch's paper.

Kornia's own class draws one list of operations per batch. Here each image draws its own, and
the images that drew the same operation go through it together.
"""

import math
from collections.abc import Callable

import torch
from kornia import enhance
from torch import Tensor

from shiftlearn.views.geometry import GREY, matrices, send, warp


def _factor(level: Tensor) -> Tensor:
    return 0.05 + 0.9 * level


def autocontrast(images: Tensor, level: Tensor) -> Tensor:
    flat = images.amax((2, 3), keepdim=True) - images.amin((2, 3), keepdim=True) < 1e-3
    return images.where(flat, enhance.normalize_min_max(images))


Operation = Callable[[Tensor, Tensor], Tensor]
"""Takes images and one level in [0, 1) per image."""

COLOUR: dict[str, Operation] = {
    "identity": lambda x, level: x,
    "autocontrast": autocontrast,
    "equalize": lambda x, level: enhance.equalize(x),
    "brightness": lambda x, level: enhance.adjust_brightness_accumulative(x, _factor(level)),
    "colour": lambda x, level: enhance.adjust_saturation_with_gray_subtraction(x, _factor(level)),
    "contrast": lambda x, level: enhance.adjust_contrast_with_mean_subtraction(x, _factor(level)),
    "sharpness": lambda x, level: enhance.sharpness(x, _factor(level)),
    "posterize": lambda x, level: enhance.posterize(x, (4 + 5 * level).long().clamp(max=8)),
    "solarize": lambda x, level: enhance.solarize(x, level),
}
GEOMETRY = ("rotate", "shear x", "shear y", "translate x", "translate y")


def move(images: Tensor, operation: Tensor, level: Tensor, degrees: float = 30) -> Tensor:
    """Apply `GEOMETRY[operation]` to each image in one warp: up to `degrees`, or 0.3."""
    height, width = images.shape[2:]
    chosen = send(operation == torch.arange(len(GEOMETRY))[:, None], level)
    turn, shear_x, shear_y, x, y = chosen * (2 * level - 1)
    cos, sin = (turn * math.radians(degrees)).cos(), (turn * math.radians(degrees)).sin()
    sources = matrices(
        cos, 0.3 * shear_x - sin, 0.3 * width * x, 0.3 * shear_y + sin, cos, 0.3 * height * y
    )
    return (warp(images - GREY, sources, "zeros") + GREY).clamp(0, 1)


def apply(
    images: Tensor, table: dict[str, Operation], chosen: Tensor, level: Tensor, degrees: float = 30
) -> Tensor:
    """One operation per image. `chosen`, on the host, counts through `table`, then `GEOMETRY`."""
    chosen, order = chosen.sort()
    # The geometric operations share the last group.
    sizes = chosen.clamp(max=len(table)).bincount(minlength=len(table) + 1).tolist()
    *groups, to_move = images.index_select(0, send(order, images)).split(sizes)
    levels = send(level[send(order, level)], images).split(sizes)
    done = [
        operation(group, at)
        for operation, group, at in zip(table.values(), groups, levels, strict=False)
        if len(group)
    ]
    if moved := len(to_move):
        done.append(move(to_move, chosen[-moved:] - len(table), levels[-1], degrees))
    return torch.cat(done).index_select(0, send(order.argsort(), images))


def rand_augment(images: Tensor, operations: int, geometry: bool = True) -> Tensor:
    """`operations` draws per image, with replacement, each at a uniform level."""
    count, kinds = len(images), len(COLOUR) + geometry * len(GEOMETRY)
    for _ in range(operations):
        images = apply(images, COLOUR, torch.randint(kinds, (count,)), torch.rand(count))
    return images
