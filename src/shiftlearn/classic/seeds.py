"""Marks that say which class some pixels have, from a scribble image or a box."""

from collections.abc import Sequence

import numpy as np
from PIL import ImageOps

from shiftlearn.errors import require
from shiftlearn.files import decoding
from shiftlearn.files.masks import COLOUR, pack

UNMARKED, BACKGROUND = -1, 0
MOST_COLOURS = 64
_BLACK, _WHITE = (0, COLOUR), (255, int(pack(np.full(3, 255))))


def read_scribbles(file: str) -> np.ndarray:
    """Each pixel's id or colour. The canvas is `UNMARKED`: transparent, mostly white, or black."""
    with decoding.open_image(file) as image:
        require(image.format != "JPEG", "JPEG blurs the strokes' colours. Save it as PNG")
        ImageOps.exif_transpose(image, in_place=True)
        rgba = np.asarray(image.convert("RGBA"))
        plain = (rgba[..., :3] == rgba[..., :1]).all()
        values = np.asarray(image) if image.mode[0] == "I" else rgba[..., 0]
        values = values.astype(np.int64) if plain else pack(rgba)
    canvas = rgba[..., 3] < 128
    if not canvas.any():
        white = np.isin(values, _WHITE)
        canvas = white if white.mean() > 0.5 else np.isin(values, _BLACK)
    count = len(np.unique(values[~canvas]))
    require(
        canvas.any() and count <= MOST_COLOURS,
        "it is not hard strokes on a black, white or transparent canvas",
    )
    require(count, "it has no strokes")
    return np.where(canvas, UNMARKED, values)


def from_scribbles(values: np.ndarray, strokes: Sequence[int]) -> np.ndarray:
    """Classes count through the sorted `strokes`. A lone one is the foreground."""
    classes = np.searchsorted(strokes, values) + (len(strokes) == 1)
    return np.where(values == UNMARKED, UNMARKED, classes).astype(np.int16)


def from_box(box: Sequence[float], height: int, width: int) -> np.ndarray:
    """Background outside [left, top, right, bottom], in pixels, or all in shares of the side."""
    scale = np.array([width, height] * 2) if max(box) <= 1 else 1
    left, top, right, bottom = np.round(np.array(box) * scale).astype(int)
    seeds = np.full((height, width), BACKGROUND, np.int16)
    seeds[top:bottom, left:right] = UNMARKED
    require((seeds == UNMARKED).any(), f"the box holds none of its {width} x {height} pixels")
    return seeds


def with_background(seeds: np.ndarray) -> np.ndarray:
    """If at most one class is marked, and not the background, the image's rim is that."""
    if (seeds == BACKGROUND).any() or len(np.unique(seeds)) > 2:
        return seeds
    rim = np.pad(np.zeros([side - 2 for side in seeds.shape], bool), 1, constant_values=True)
    return np.where(rim & (seeds == UNMARKED), BACKGROUND, seeds)


def completed(seeds: np.ndarray) -> np.ndarray:
    """With two classes at least. In a box, the middle third is taken for the object."""
    seeds = with_background(seeds).copy()
    if seeds.max() == BACKGROUND:
        free = np.nonzero(seeds == UNMARKED)
        spans = [np.quantile(axis, (1 / 3, 2 / 3)).astype(int) for axis in free]
        middle = seeds[tuple(slice(low, high + 1) for low, high in spans)]
        middle[middle == UNMARKED] = 1
    return seeds
