"""The weak and strong views."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from shiftlearn.data import Samples
from shiftlearn.errors import require
from shiftlearn.losses import IGNORE
from shiftlearn.views.geometry import boxes, cutout, matrices, places, sample, uniform, warp
from shiftlearn.views.photometric import jitter
from shiftlearn.views.randaugment import rand_augment

SEGMENTATION_JITTER = 0.3


def to_float(images: Tensor) -> Tensor:
    """uint8 to floats in [0, 1]. Floats pass through."""
    return images if images.is_floating_point() else images.float().div_(255)


@dataclass(frozen=True)
class Views:
    """How images are augmented. Subclass and override a view to make your own.

    Args:
        shift: The largest shift, as a share of the side.
        rotate: The largest turn, in degrees.
        scale: The largest change of size, as a share.
        jitter: The largest change of brightness, contrast and saturation in the weak view, as a
            share. By default 0 for classification and 0.3 for segmentation.
        crop: The side of the square that segmentation trains on. By default, the whole image.
        operations: RandAugment operations per image in the strong view.
        cutout: The largest side of the strong view's box, as a share of the image's. The box is
            grey in classification, and from another image in segmentation.
    """

    shift: float = 0.125
    rotate: float = 15.0
    scale: float = 0.15
    jitter: float | None = None
    crop: int | None = None
    operations: int = 2
    cutout: float = 0.5

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(not isinstance(value, int | float) or value >= 0, f"views.{name} is negative.")
        require(self.scale < 1, "views.scale must be under 1.")

    # Classification: each view has its own geometry.

    def weak(self, images: Tensor, mirror: Tensor) -> Tensor:
        """One random affine warp per image, reflected at the edges.

        Args:
            images: (N, C, H, W) floats.
            mirror: (N,) booleans on the host: which images to flip.
        """
        size, mode = images.shape[2:], "nearest" if self._sharp else "bilinear"
        moved = warp(images, self._draw(mirror, size, size), "reflection", mode)
        return _jitter(moved, self.jitter or 0)

    def strong(self, images: Tensor, mirror: Tensor) -> Tensor:
        """The weak view, then RandAugment, then Cutout."""
        return cutout(rand_augment(self.weak(images, mirror), self.operations), self.cutout)

    # Segmentation: one frame per step, whose views differ in colour only.

    def frame_size(self, height: int, width: int) -> tuple[int, int]:
        return min(height, self.crop or height), min(width, self.crop or width)

    def frame(self, samples: Samples, mirror: Tensor) -> Samples:
        """Crop and warp the images with their masks. What falls outside is ignored, not class 0."""
        height, width = samples.images.shape[2:]
        size = self.frame_size(height, width)
        grid = places(samples.images, self._draw(mirror, (height, width), size), size)
        images = sample(to_float(samples.images), grid, "reflection").clamp_(0, 1)
        target = samples.target
        labels = torch.zeros_like(samples.images[:, 0]) if target is None else target
        labels = sample(labels[:, None] + 1.0, grid, "zeros", "nearest")[:, 0].long() - 1
        inside = labels >= 0
        target = None if target is None else labels.where(inside, IGNORE)
        nearness = samples.nearness
        if nearness is not None:
            nearness = sample(nearness[:, None].float(), grid, "zeros", "nearest")[:, 0]
        return replace(samples, images=images, target=target, inside=inside, nearness=nearness)

    def weak_colours(self, images: Tensor) -> Tensor:
        return _jitter(images, SEGMENTATION_JITTER if self.jitter is None else self.jitter)

    def strong_colours(self, images: Tensor) -> Tensor:
        return rand_augment(self.weak_colours(images), self.operations, geometry=False)

    def cutmix(self, images: Tensor, *maps: Tensor) -> list[Tensor]:
        """Paste a box of the previous image into each, and likewise into each (N, H, W) map."""
        box = boxes(images, self.cutout)
        mixed = images.roll(1, 0).where(box[:, None], images)
        return [mixed, *(values.roll(1, 0).where(box, values) for values in maps)]

    @property
    def _sharp(self) -> bool:
        """Whether images only move by whole pixels, which does not blur them."""
        return not (self.rotate or self.scale)

    def _draw(self, mirror: Tensor, size: Sequence[int], out: Sequence[int]) -> Tensor:
        count = len(mirror)
        y, x = (
            _offsets(count, (side - kept) / 2, self.shift * kept, self._sharp)
            for side, kept in zip(size, out, strict=True)
        )
        turn, zoom = uniform(count, math.radians(self.rotate)), 1 + uniform(count, self.scale)
        cos, sin, sign = turn.cos() / zoom, turn.sin() / zoom, 1 - 2 * mirror.float()
        return matrices(sign * cos, -sin, x, sign * sin, cos, y)


def _offsets(count: int, spare: float, shift: float, whole: bool) -> Tensor:
    if not whole:
        return uniform(count, spare + shift)
    reach = spare + round(shift)
    return torch.randint(round(2 * reach) + 1, (count,)) - reach


def _jitter(images: Tensor, strength: float) -> Tensor:
    return jitter(images, strength) if strength else images
