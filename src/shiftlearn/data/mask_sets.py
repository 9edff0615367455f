"""Paired files, as arrays of images and of class positions."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from shiftlearn.data.cache import decode_once
from shiftlearn.data.image_set import ImageSet
from shiftlearn.data.sources import Files
from shiftlearn.description import Shape
from shiftlearn.errors import require
from shiftlearn.files import decoding
from shiftlearn.files.masks import (
    MAX_VALUES,
    Legend,
    check_proportions,
    distinct,
    shrink,
    translate,
)
from shiftlearn.files.pairs import Pairs


def as_source(pairs: Pairs) -> Files:
    return Files(pairs.origin, None, [], pairs.images, groups=pairs.groups)


def refuse(files: list[str], failures: dict[int, str], kind: str = "mask") -> None:
    lines = "".join(f"\n  {files[row]}: {cause}" for row, cause in failures.items())
    require(not failures, f"{len(failures)} {kind}(s) cannot be used:{lines}")


def mask_values(pairs: Pairs, legend: Legend) -> dict[int, str]:
    """Every value in the masks, with the first file that has it."""
    read, image_of = legend.reader, dict(zip(pairs.masks, pairs.images, strict=True))

    def scan(file: str) -> np.ndarray:
        mask = read(file)
        _check_outline(mask, image_of[file])
        return np.resize(distinct(mask).astype(np.int64), MAX_VALUES).view(np.uint8)

    rows, failures = decode_once(pairs.masks, scan, (8 * MAX_VALUES,), pairs.origin, read)
    refuse(pairs.masks, failures)
    values = rows[np.arange(len(rows))].numpy().view(np.int64)
    found, first = np.unique(values, return_index=True)
    return {int(v): pairs.masks[at // MAX_VALUES] for v, at in zip(found, first, strict=True)}


def load_pairs(pairs: Pairs, shape: Shape, legend: Legend, classes: list[str]) -> ImageSet:
    images = as_source(pairs).load(shape)
    read, table = legend.reader, legend.table(mask_values(pairs, legend), classes)

    def working(file: str) -> np.ndarray:
        return translate(shrink(read(file), shape.height, shape.width), table)

    def original(row: int) -> Tensor:
        return torch.from_numpy(translate(read(pairs.masks[row]), table))

    masks, failures = decode_once(pairs.masks, working, shape[:2], pairs.origin, (read, table))
    refuse(pairs.masks, failures)
    return replace(images, targets=masks, full_mask=original)


def _check_outline(mask: np.ndarray, image_file: str) -> None:
    try:
        with decoding.open_image(image_file) as image:
            height, width, _ = decoding.shape_of(image)
    except decoding.UNREADABLE:
        return  # Loading the images names it.
    check_proportions(mask, height, width)
