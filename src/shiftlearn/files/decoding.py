"""Image files, as people have them, to uint8 pixels of one shape."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from shiftlearn.description import Shape
from shiftlearn.errors import InputError, require

SUFFIXES = set(".bmp .gif .jfif .jpeg .jpg .pgm .png .ppm .tif .tiff .webp".split())
MAX_PIXELS = 150_000_000
UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
"""What Pillow raises for a damaged or oversized file."""
_GREY_MODES = {"1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F"}
_ORIENTATION = 0x0112


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return sorted(Path(e.path) for e in entries if e.is_dir() and not is_clutter(e.name))


def image_files(folder: Path) -> list[str]:
    """Every image below the folder, sorted."""
    files, seen = [], set()
    for parent, children, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # A link back up the tree.
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(child for child in children if not is_clutter(child))
        files += [
            f"{parent}{os.sep}{name}"
            for name in names
            if not is_clutter(name) and name[name.rfind(".") :].lower() in SUFFIXES
        ]
    return sorted(files)


@contextmanager
def open_image(file: str) -> Iterator[Image.Image]:
    """Read the header only, and refuse an oversized image before decoding it."""
    # Given a path instead, Pillow maps the file and scrambles a rotated TIFF.
    with open(file, "rb") as stream:  # noqa: PTH123
        try:
            image = Image.open(stream)
        except Image.UnidentifiedImageError:
            raise InputError("it is not an image, or its header is damaged") from None
        require(
            image.width * image.height <= MAX_PIXELS,
            f"{image.width} x {image.height} is past the limit of {MAX_PIXELS:,} pixels",
        )
        yield image


def shape_of(image: Image.Image) -> Shape:
    # Pillow turns a TIFF's size by itself. A PNG's `getexif` would decode the whole image.
    turned = (
        image.format != "TIFF" and "exif" in image.info and image.getexif().get(_ORIENTATION, 1) > 4
    )
    width, height = image.size[::-1] if turned else image.size
    return Shape(height, width, 1 if image.mode in _GREY_MODES else 3)


def pixels(image: Image.Image, shape: Shape) -> np.ndarray:
    """(H, W, C) uint8, upright, with transparency on white."""
    side = max(shape.height, shape.width)
    image.draft(None, (side, side))  # A large JPEG decodes several times faster at a reduced size.
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":
        image = Image.fromarray(to_uint8(np.asarray(image), stretch=True))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("L" if shape.channels == 1 else "RGB")
    if image.size != (shape.width, shape.height):
        image = image.resize((shape.width, shape.height), Image.Resampling.BILINEAR, reducing_gap=3)
    return np.asarray(image).reshape(shape)


def read(file: str, shape: Shape | None = None) -> np.ndarray:
    """The file's `pixels`. By default they are in colour, at its own size."""
    with open_image(file) as image:
        return pixels(image, shape or shape_of(image)._replace(channels=3))


def to_uint8(array: np.ndarray, stretch: bool = False) -> np.ndarray:
    """Floats are 0-1 or 0-255. Deeper integers are scaled by the bits that they use.

    Scanners store 10 or 12 bits in 16, and scaling those by 65535 would leave them black.
    `stretch` maps any other range onto 0-255 instead of refusing it.
    """
    if array.dtype == np.uint8:
        return array
    low, high = float(array.min()), float(array.max())
    require(np.isfinite([low, high]).all(), "it holds NaN or infinite pixels")
    whole = array.dtype.kind in "iu"
    if low >= 0 and high <= (65535 if whole else 255):
        low = 0
        high = max(255, 2 ** int(high).bit_length() - 1) if high > 1 else 1
    else:
        require(stretch, f"its pixels run from {low:g} to {high:g}; give them as 0-1 or 0-255")
    scale = np.float32(255 / ((high - low) or 1))
    return ((array.astype(np.float32) - np.float32(low)) * scale).round().astype(np.uint8)
