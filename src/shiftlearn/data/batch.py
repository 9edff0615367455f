"""What a method asks for, and what it is handed at each step."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from shiftlearn.description import Role


class Draw(NamedTuple):
    """`size` images of `role` per step, over all devices."""

    role: Role
    size: int
    val_labels: bool = False
    """Only `labelled` comes with targets, unless a method must train on those of `val`."""
    rare_classes: float | None = None
    """Draw a class by softmax((1 - its share) / this), and then an image that has it."""
    depth: bool = False
    """Whether the labelled images must come with their `nearness`."""


@dataclass
class Samples:
    images: Tensor
    """(N, C, H, W): uint8, or floats in [0, 1] once framed for segmentation."""
    index: Tensor
    """(N,): each image's stable position in its role."""
    target: Tensor | None = None
    inside: Tensor | None = None
    """(N, H, W): which pixels of a frame lie within the image."""
    nearness: Tensor | None = None
    """(N, H, W): inverse depth relative to its mean in the image, or 0 where it is unknown."""

    def __len__(self) -> int:
        return len(self.index)

    def select(self, positions: Tensor) -> "Samples":
        target = None if self.target is None else self.target[positions]
        return Samples(self.images[positions], self.index[positions], target)

    @property
    def valid(self) -> Tensor:
        """Which predictions count: one boolean per image, or per pixel in segmentation."""
        return torch.ones_like(self.index, dtype=torch.bool) if self.inside is None else self.inside

    @property
    def labels(self) -> Tensor:
        if self.target is None:
            raise LookupError("These samples come without labels.")
        return self.target


class Batch:
    """One `Samples` per stream, as `batch.labelled` or `batch["labelled"]`."""

    def __init__(self, step: int, streams: dict[str, Samples]) -> None:
        self.step = step
        self.streams = streams

    def __getitem__(self, name: str) -> Samples:
        return self.streams[name]

    def __getattr__(self, name: str) -> Samples:
        try:
            return vars(self)["streams"][name]
        except KeyError:
            raise AttributeError(f"The method's `streams` do not include '{name}'.") from None
