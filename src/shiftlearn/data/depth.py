"""Depth maps, as an optional part of the labelled images."""

from pathlib import Path

import numpy as np
from PIL import ImageOps

from shiftlearn.data.cache import decode_once
from shiftlearn.data.image_set import OnDisk
from shiftlearn.data.mask_sets import refuse
from shiftlearn.errors import InputError, require
from shiftlearn.files import decoding, pairs
from shiftlearn.files.masks import png_channels, shrink


def as_nearness(depth: np.ndarray) -> np.ndarray:
    """(H, W, 2) bytes of float16: 1 / depth over its mean. A depth of 0 or NaN is unknown."""
    inverse = np.divide(1, depth, np.zeros(depth.shape), where=depth > 0)
    mean = inverse[inverse > 0].mean() if inverse.any() else 1
    return (inverse / mean).clip(max=1000).astype(np.float16)[..., None].view(np.uint8)


def _read(file: str) -> np.ndarray:
    with decoding.open_image(file) as image:
        if image.format == "PNG" and image.mode in ("RGB", "RGBA"):
            values = png_channels(file)
        else:
            ImageOps.exif_transpose(image, in_place=True)
            values = np.atleast_3d(np.asarray(image.convert("RGB") if image.mode == "P" else image))
    require(
        values.shape[2] < 3 or (values[..., :3] == values[..., :1]).all(),
        "it is in colour, and a depth map holds one distance per pixel",
    )
    return values[..., 0].astype(np.float32)


def load(images: list[str], height: int, width: int) -> OnDisk:
    """From the folder `depth` beside the images' own, or SYNTHIA's `Depth/Depth`."""
    folder, depths = _folders(Path(images[0]))
    files = pairs.match(folder, depths, images, kind="depth map").masks
    rows, failures = decode_once(
        files,
        lambda f: as_nearness(shrink(_read(f), height, width)),
        (height, width, 2),
        str(depths),
    )
    refuse(files, failures, "depth map")
    return rows


def _folders(image: Path) -> tuple[Path, Path]:
    for folder in image.parents[:2]:
        for beside in decoding.subfolders(folder.parent):
            if beside.name.casefold() in pairs.DEPTH_FOLDERS:
                return folder, beside / "Depth" if (beside / "Depth").is_dir() else beside
    raise InputError(f"This method needs depth: a folder named depth, beside {image.parent}.")
