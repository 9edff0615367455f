"""The images to predict on, decoded a little ahead of the network."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from shiftlearn.errors import require
from shiftlearn.files import decoding, manifests, pairs

T = TypeVar("T")
R = TypeVar("R")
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


def ahead(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on threads, in order. Unlike an executor's own, it holds few results at a time."""
    workers = min(8, os.cpu_count() or 1)
    with ThreadPoolExecutor(workers) as pool:
        waiting: deque[Future[R]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > max(2, workers):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
