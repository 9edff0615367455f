"""The weak and strong views."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from shiftlearn.errors import require
from shiftlearn.views.geometry import cutout, matrices, uniform, warp
from shiftlearn.views.randaugment import rand_augment


def to_float(images: Tensor) -> Tensor:
    """uint8 to floats in [0, 1]. Floats pass through."""
    return images if images.is_floating_point() else images / 255


@dataclass(frozen=True)
class Views:
    """How images are augmented. Subclass and override `weak` or `strong` for views of your own.

    Args:
        shift: The weak view's largest shift, as a share of the side.
        rotate: Its largest turn, in degrees.
        scale: Its largest change of size, as a share.
        operations: RandAugment operations per image in the strong view.
        cutout: The largest side of the strong view's grey box, as a share of the image's.
    """

    shift: float = 0.125
    rotate: float = 15.0
    scale: float = 0.15
    operations: int = 2
    cutout: float = 0.5

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(not isinstance(value, int | float) or value >= 0, f"views.{name} is negative.")
        require(self.scale < 1, "views.scale must be under 1.")

    def weak(self, images: Tensor, mirror: Tensor) -> Tensor:
        """One random affine warp per image, reflected at the edges.

        Args:
            images: (N, C, H, W) floats.
            mirror: (N,) booleans on the host: which images to flip.
        """
        count, _, height, width = images.shape
        x, y = uniform(count, self.shift * width), uniform(count, self.shift * height)
        if not (self.rotate or self.scale):  # Whole pixels do not blur.
            x, y = (_whole_shifts(count, self.shift * side) for side in (width, height))
        turn, zoom = uniform(count, math.radians(self.rotate)), 1 + uniform(count, self.scale)
        cos, sin, sign = turn.cos() / zoom, turn.sin() / zoom, 1 - 2 * mirror.float()
        return warp(images, matrices(sign * cos, -sin, x, sign * sin, cos, y), "reflection")

    def strong(self, images: Tensor, mirror: Tensor) -> Tensor:
        """The weak view, then RandAugment, then Cutout."""
        images = self.weak(images, mirror).clamp(0, 1)
        return cutout(rand_augment(images, self.operations), self.cutout)


def _whole_shifts(count: int, largest: float) -> Tensor:
    return torch.randint(-round(largest), round(largest) + 1, (count,)).float()
