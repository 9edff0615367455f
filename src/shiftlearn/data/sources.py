"""A source lists images and their labels, and loads them in the shape that it is asked for."""

import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset

from shiftlearn.data.arrays import as_images, conform
from shiftlearn.data.cache import decode_once
from shiftlearn.data.image_set import ImageSet
from shiftlearn.description import Shape
from shiftlearn.errors import InputError, require
from shiftlearn.files import decoding


@dataclass
class Source:
    origin: str
    """Names the source in messages."""
    labels: np.ndarray | None
    """Positions in `classes`."""
    classes: list[str]
    groups: list[str] | None = field(default=None, kw_only=True)
    """Each image's group, such as its patient, where the source names them."""

    def shapes(self) -> list[Shape]:
        """The shapes of a sample of the images."""
        raise NotImplementedError

    def load(self, shape: Shape) -> ImageSet:
        raise NotImplementedError

    def working_shape(
        self, size: tuple[int, int] | None, channels: int | None, longest: int
    ) -> Shape:
        """By default the median size, at most `longest` a side, in colour if any image is."""
        heights, widths, depths = zip(*self.shapes(), strict=True)
        height, width = statistics.median_low(heights), statistics.median_low(widths)
        scale = min(1, longest / max(height, width))
        size = size or (max(2, round(height * scale)), max(2, round(width * scale)))
        return Shape(*size, channels or max(depths))


@dataclass
class Arrays(Source):
    images: Tensor

    def shapes(self) -> list[Shape]:
        return [Shape(*self.images.shape[1:])]

    def load(self, shape: Shape) -> ImageSet:
        return ImageSet.whole(conform(self.images, shape))


@dataclass
class Files(Source):
    files: list[str]

    def shapes(self) -> list[Shape]:
        shapes = []
        for file in self.files[:: max(1, len(self.files) // 500)]:
            with suppress(*decoding.UNREADABLE), decoding.open_image(file) as image:
                shapes.append(decoding.shape_of(image))
        return shapes or [Shape(1, 1, 1)]  # The unreadable files are listed later.

    def load(self, shape: Shape) -> ImageSet:
        decode = partial(decoding.read, shape=shape)
        images, failures = decode_once(self.files, decode, shape, self.origin, light=True)
        return replace(
            ImageSet.whole(images, files=self.files), groups=self.groups, failures=failures
        )


@dataclass
class Items(Source):
    """Images of differing shapes, each (1, H, W, C)."""

    images: list[Tensor]

    def shapes(self) -> list[Shape]:
        return [Shape(*image.shape[1:]) for image in self.images]

    def load(self, shape: Shape) -> ImageSet:
        return ImageSet.whole(torch.cat([conform(image, shape) for image in self.images]))


def encode(
    labels: Sequence[object] | np.ndarray | Tensor | None,
    classes: Sequence[object] | np.ndarray | None,
    count: int,
) -> tuple[np.ndarray | None, list[str]]:
    """Labels as positions, and the class names. Labels are names, or positions in `classes`."""
    if labels is None:
        return None, []
    values = np.asarray(labels)
    require(
        values.shape in ((count,), (count, 1)),
        f"it has {count} images and labels of shape {values.shape}; give one label per image",
    )
    values = values.reshape(-1)
    if values.dtype.kind in "fb":
        require((values == values.astype(np.int64)).all(), "its labels are not whole numbers")
        values = values.astype(np.int64)
    if values.dtype.kind in "iu":
        require(values.min() >= 0, f"it has the label {values.min()}; labels start at 0")
        if classes is not None:
            require(
                values.max() < len(classes),
                f"it has the label {values.max()} but names only {len(classes)} classes",
            )
            return values.astype(np.int64), np.asarray(classes).astype(str).tolist()
    names, positions = np.unique(values, return_inverse=True)
    return positions, names.astype(str).tolist()


def from_arrays(
    origin: str,
    images: np.ndarray,
    labels: Sequence[object] | np.ndarray | Tensor | None = None,
    classes: Sequence[object] | np.ndarray | None = None,
) -> Arrays:
    try:
        pixels = as_images(images)
        return Arrays(origin, *encode(labels, classes, len(pixels)), pixels)
    except InputError as error:
        raise InputError(f"Cannot use {origin}: {error}.") from None


def from_dataset(dataset: Dataset, labelled: bool) -> Source:
    """Read each item once. An item is an image, or a tuple of an image and its label."""
    origin = f"the {type(dataset).__name__}"
    length = range(0 if isinstance(dataset, IterableDataset) else len(dataset))  # type: ignore[arg-type]
    items = dataset if isinstance(dataset, IterableDataset) else (dataset[i] for i in length)
    images, labels = [], []
    try:
        for item in items:
            image, *rest = item if isinstance(item, tuple | list) else (item,)
            if isinstance(image, Image.Image):
                image = decoding.pixels(image.copy(), decoding.shape_of(image))
            images.append(as_images(np.asarray(image)[None]))
            labels += [np.asarray(label) for label in rest[:1] if labelled]
        require(images, "it is empty")
        named = getattr(dataset, "classes", None)
        return Items(origin, *encode(labels or None, named, len(images)), images)
    except InputError as error:
        raise InputError(f"Cannot use {origin}: {error}.") from None
