"""RandAugment (Cubuk et al. 2020) with the operations and ranges of FixMatch's paper.

Kornia's own class draws one list of operations per batch. Here each image draws its own, and
the images that drew the same operation go through it together.
"""

import math
from collections.abc import Callable
from itertools import islice

import torch
from kornia import enhance
from torch import Tensor

from shiftlearn.compiling import as_graphs, compilable
from shiftlearn.views.geometry import GREY, matrices, send, warp


def _factor(level: Tensor) -> Tensor:
    return 0.05 + 0.9 * level


def _per_image(values: Tensor) -> Tensor:
    return values.view(-1, 1, 1, 1)


# Kornia has these five too, at several times the cost.


def autocontrast(images: Tensor, level: Tensor) -> Tensor:
    low = images.amin((2, 3), keepdim=True)
    span = images.amax((2, 3), keepdim=True) - low
    flat = span < 1e-3
    return (images - low.masked_fill_(flat, 0)).div_(span.masked_fill_(flat, 1))


def equalize(images: Tensor, level: Tensor) -> Tensor:
    """As Pillow does it: per channel, the pixels under the brightest are spread over 255 levels."""
    levels = (images * 255.001).long().flatten(2)
    counts = images.new_zeros(*images.shape[:2], 256)
    counts.scatter_add_(2, levels, counts.new_ones(1).expand(levels.shape))
    below = counts.cumsum(2).sub_(counts)
    step = below.gather(2, levels.amax(2, keepdim=True)).div_(255).floor_()
    curves = below.add_((step / 2).floor_()).div_(step.clamp(min=1)).floor_().clamp_(max=255)
    equalized = curves.div_(255).gather(2, levels).view(images.shape)
    return images.lerp(equalized, step.clamp(max=1)[..., None])  # Too flat a channel stays.


def posterize(images: Tensor, bits: Tensor) -> Tensor:
    step = _per_image(2 ** (8 - bits.floor().clamp(max=8)))
    return (images * (255.001 / step)).floor_().mul_(step / 255)


def solarize(images: Tensor, level: Tensor) -> Tensor:
    return (images - _per_image(level)).ge_(0).sub_(images).abs_()


def sharpness(images: Tensor, factor: Tensor) -> Tensor:
    """0 is Pillow's smoothing, a 3 x 3 box whose middle counts five times. The border stays."""
    rows = (images[:, :, :-2] + images[:, :, 1:-1]).add_(images[:, :, 2:])
    smooth = (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:])
    result = images.clone()
    inner = result[..., 1:-1, 1:-1]
    inner.lerp_(smooth.add_(inner, alpha=4).div_(13), _per_image(1 - factor))
    return result.clamp_(0, 1)


Operation = Callable[[Tensor, Tensor], Tensor]
"""Takes images and one level in [0, 1) per image."""

COLOUR: dict[str, Operation] = {
    "identity": lambda x, level: x,
    "autocontrast": autocontrast,
    "equalize": equalize,
    "brightness": lambda x, level: enhance.adjust_brightness_accumulative(x, _factor(level)),
    "colour": lambda x, level: enhance.adjust_saturation_with_gray_subtraction(x, _factor(level)),
    "contrast": lambda x, level: enhance.adjust_contrast_with_mean_subtraction(x, _factor(level)),
    "sharpness": lambda x, level: sharpness(x, _factor(level)),
    "posterize": lambda x, level: posterize(x, 4 + 5 * level),
    "solarize": solarize,
}
GEOMETRY = ("rotate", "shear x", "shear y", "translate x", "translate y")


def move(images: Tensor, operation: Tensor, level: Tensor, degrees: float = 30) -> Tensor:
    """Apply `GEOMETRY[operation]` to each image in one warp: up to `degrees`, or 0.3."""
    height, width = images.shape[2:]
    chosen = send(operation == torch.arange(len(GEOMETRY), device=operation.device)[:, None], level)
    turn, shear_x, shear_y, x, y = chosen * (2 * level - 1)
    cos, sin = (turn * math.radians(degrees)).cos(), (turn * math.radians(degrees)).sin()
    sources = matrices(
        cos, 0.3 * shear_x - sin, 0.3 * width * x, 0.3 * shear_y + sin, cos, 0.3 * height * y
    )
    return warp(images - GREY, sources, "zeros").add_(GREY).clamp_(0, 1)


def apply(
    images: Tensor, table: dict[str, Operation], chosen: Tensor, level: Tensor, degrees: float = 30
) -> None:
    """One operation per image, in place.

    `chosen`, on the host, counts through `table`, which begins with the identity, then `GEOMETRY`.
    """
    chosen, order = chosen.sort()
    # The geometric operations share the last group.
    sizes = chosen.clamp(max=len(table)).bincount(minlength=len(table) + 1).tolist()
    level = level[send(order, level)]
    *groups, moved = send(order, images).split(sizes)
    work = zip(table.values(), groups, send(level, images).split(sizes), strict=False)
    for operation, group, at in islice(work, 1, None):
        if len(group):
            images.index_copy_(0, group, operation(images.index_select(0, group), at))
    if count := len(moved):
        kinds, at = chosen[-count:] - len(table), level[-count:]
        images.index_copy_(0, moved, move(images.index_select(0, moved), kinds, at, degrees))


@compilable
def apply_all(images: Tensor, chosen: Tensor, level: Tensor) -> Tensor:
    """`apply`, with shapes that a CUDA graph can hold: each image gets every operation's result,
    and keeps one. That trades arithmetic for the groups' hundreds of launches."""
    result = move(images, chosen - len(COLOUR), level)
    for number, operation in enumerate(COLOUR.values()):
        result = operation(images, level).where(_per_image(chosen == number), result)
    return result


def rand_augment(images: Tensor, operations: int, geometry: bool = True) -> Tensor:
    """`operations` draws per image, with replacement, each at a uniform level."""
    count, kinds = len(images), len(COLOUR) + geometry * len(GEOMETRY)
    images = images.clamp(0, 1)
    for _ in range(operations):
        chosen, level = torch.randint(kinds, (count,)), torch.rand(count)
        if as_graphs() and geometry:
            images = apply_all(images, send(chosen, images), send(level, images))
        else:
            apply(images, COLOUR, chosen, level)
    return images
