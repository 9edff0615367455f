"""Predictions as files."""

import colorsys
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from shiftlearn.description import IGNORE
from shiftlearn.errors import require
from shiftlearn.files import decoding
from shiftlearn.files.tables import write_table
from shiftlearn.files.workers import ahead

TINT = 0.55


class Label(NamedTuple):
    path: str
    label: str
    confidence: float
    foreignness: float
    """The detector's score. By default, the log-odds against the top class."""


class Mask(NamedTuple):
    path: str
    mask: np.ndarray
    """(H, W) positions in the classes, or regions, at the image's own size."""


@cache
def class_colours() -> np.ndarray:
    """(256, 3) uint8. Neighbouring classes get distant hues."""
    hsv = ((i * 0.618 % 1, 0.9 - i // 8 % 2 * 0.4, 1 - i % 3 * 0.2) for i in range(256))
    return (255 * np.array([colorsys.hsv_to_rgb(*own) for own in hsv])).astype(np.uint8)


def claim(output: Path, inputs: Iterable[str | Path], overwrite: bool) -> None:
    """Refuse an output that is or holds an input, and any other existing one without consent."""
    if not output.exists():
        return
    target = output.resolve()
    for path in inputs:
        require(
            not Path(path).resolve().is_relative_to(target),
            f"The output {output} would overwrite the input {path}. Choose another --output.",
        )
    require(
        overwrite or (output.is_dir() and not any(output.iterdir())),
        f"{output} exists. Choose another --output, or add --overwrite.",
    )


def write_labels(labels: Iterable[Label], output: Path) -> None:
    rows = ((path, name, round(p, 6), round(score, 4)) for path, name, p, score in labels)
    write_table(output, Label._fields, rows)


def mask_names(files: Sequence[str]) -> dict[str, str]:
    """Each file's path below the common folder, with its suffix only if another shares its stem."""
    root = os.path.commonpath(list({Path(file).parent for file in files}))
    stems = {file: file.rpartition(".")[0] for file in files}
    uses = Counter(stem.casefold() for stem in stems.values())
    return {
        file: os.path.relpath(stem if uses[stem.casefold()] == 1 else file, root)
        for file, stem in stems.items()
    }


def write_mask(labels: np.ndarray, photo: np.ndarray, output: Path, name: str) -> None:
    """`masks/` holds palette PNGs, which `fit` reads as they are, and `overlays/` JPEGs."""
    mask = shown = Image.fromarray(labels.astype(np.uint8))
    shown.putpalette(class_colours().tobytes())
    if labels.max() >= IGNORE:  # More regions than a palette holds.
        mask = Image.fromarray(labels.astype(np.uint16))
    tinted = Image.blend(Image.fromarray(photo), shown.convert("RGB"), TINT)
    for path, picture in ((f"masks/{name}.png", mask), (f"overlays/{name}.jpg", tinted)):
        (output / path).parent.mkdir(parents=True, exist_ok=True)
        picture.save(output / path)


def write_legend(classes: list[str], output: Path) -> None:
    rows = ((i, name, *np.asarray(class_colours()[i]).tolist()) for i, name in enumerate(classes))
    write_table(output / "classes.csv", ("id", "name", "r", "g", "b"), rows)


def write_masks(
    masks: Iterable[Mask], files: Sequence[str], classes: list[str], output: Path
) -> None:
    names = mask_names(files)

    def write(result: Mask) -> None:
        write_mask(result.mask, decoding.read(result.path), output, names[result.path])

    write_legend(classes, output)
    for _ in ahead(write, masks):
        pass
