"""Predictions as files."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from shiftlearn.data import decoding
from shiftlearn.data.tables import write_table
from shiftlearn.errors import require
from shiftlearn.evaluation.figures import TINT, class_colours
from shiftlearn.inference.inputs import ahead
from shiftlearn.inference.predict import Label, Mask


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


def write_masks(
    masks: Iterable[Mask], files: Sequence[str], classes: list[str], output: Path
) -> None:
    """`masks/` holds palette PNGs, which `fit` reads as they are, and `overlays/` JPEGs."""
    root = os.path.commonpath([Path(file).parent for file in files])
    stems = Counter(file.rpartition(".")[0].casefold() for file in files)
    colours = class_colours().numpy()

    def write(result: Mask) -> None:
        stem = result.path.rpartition(".")[0]
        name = os.path.relpath(stem if stems[stem.casefold()] == 1 else result.path, root)
        mask = Image.fromarray(result.mask)
        mask.putpalette(colours.tobytes())
        with decoding.open_image(result.path) as image:
            photo = Image.fromarray(
                decoding.pixels(image, decoding.shape_of(image)._replace(channels=3))
            )
        tinted = Image.blend(photo, mask.convert("RGB"), TINT)
        for path, picture in ((f"masks/{name}.png", mask), (f"overlays/{name}.jpg", tinted)):
            (output / path).parent.mkdir(parents=True, exist_ok=True)
            picture.save(output / path)

    legend = ((i, name, *np.asarray(colours[i]).tolist()) for i, name in enumerate(classes))
    write_table(output / "classes.csv", ("id", "name", "r", "g", "b"), legend)
    for _ in ahead(write, masks):
        pass
