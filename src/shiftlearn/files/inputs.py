"""The images to predict on."""

import os
from collections.abc import Sequence
from pathlib import Path

from shiftlearn.errors import require
from shiftlearn.files import decoding, manifests, pairs

Inputs = str | os.PathLike | Sequence[str | os.PathLike]


def as_paths(inputs: Inputs) -> list[Path]:
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return [Path(path).expanduser().absolute() for path in given]


def list_images(inputs: Inputs, skip_masks: bool = False) -> list[str]:
    """The image files in any mix of folders, manifests and files."""
    files: list[str] = []
    for path in as_paths(inputs):
        require(path.exists(), f"{path} does not exist.")
        if path.is_dir():
            files += (
                pairs.in_folder(path, False).images if skip_masks else decoding.image_files(path)
            )
        elif manifests.is_manifest(path):
            files += [entry.path for entry in manifests.entries(path)]
        else:
            files.append(str(path))
    require(files, f"There are no images in {inputs}.")
    return list(dict.fromkeys(files))
