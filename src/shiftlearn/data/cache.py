"""Files are decoded once, in parallel, into an array on disk."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path
from tqdm import tqdm
from xxhash import xxh3_64_hexdigest

from shiftlearn.data.image_set import OnDisk, hash_rows
from shiftlearn.files.decoding import UNREADABLE

VERSION = 3
"""Raise it when decoding or resizing changes, so that old arrays are not used."""


def cache_folder(kind: str) -> Path:
    root = Path(os.environ.get("SHIFTLEARN_CACHE") or user_cache_path("shiftlearn"))
    root.mkdir(parents=True, exist_ok=True)
    (root / kind).mkdir(mode=0o700, exist_ok=True)  # It holds copies of the user's images.
    return root / kind


def decode_once(
    files: Sequence[str],
    decode: Callable[[str], np.ndarray],
    shape: tuple[int, ...],
    label: str,
    recipe: object = None,
) -> tuple[OnDisk, dict[int, str]]:
    """One uint8 row per file, and the cause for each row that could not be decoded.

    `label` names the source and `recipe` holds whatever else `decode` depends on. A changed,
    added or removed file replaces the source's array.
    """
    source = xxh3_64_hexdigest(ascii((VERSION, label, tuple(shape), recipe)).encode())
    contents = xxh3_64_hexdigest(ascii([(file, stamp(file)) for file in files]).encode())
    folder = cache_folder("decoded")
    path = folder / f"{source}-{contents}.npy"
    with FileLock(folder / f"{source}.lock"):
        if not path.exists():
            for stale in folder.glob(f"{source}-*"):
                stale.unlink()
            partial = path.with_suffix(".partial")
            failures = _write(partial, files, decode, shape, label)
            path.with_suffix(".json").write_text(json.dumps(list(failures.items())))
            partial.replace(path)  # Only a whole array ever has the final name.
        return OnDisk(path), dict(json.loads(path.with_suffix(".json").read_text()))


def stamp(file: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(file)  # noqa: PTH116  Path objects would double the time.
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _write(
    path: Path,
    files: Sequence[str],
    decode: Callable[[str], np.ndarray],
    shape: tuple[int, ...],
    label: str,
) -> dict[int, str]:
    failures, hashes = {}, np.empty(len(files), np.uint64)
    header = np.lib.format.open_memmap(path, "w+", np.uint8, (len(files), *shape))
    offset, row_bytes = header.offset, header[0].nbytes
    del header
    chunk = max(1, min(64, len(files) // 32, 2**23 // row_bytes))

    def fill(start: int) -> int:
        rows = range(start, min(start + chunk, len(files)))
        block = np.zeros((len(rows), *shape), np.uint8)
        for row in rows:
            try:
                block[row - start] = decode(files[row])
            except UNREADABLE as error:
                failures[row] = getattr(error, "strerror", None) or str(error)
        hashes[rows.start : rows.stop] = hash_rows(block)
        with path.open("r+b") as out:
            out.seek(offset + start * row_bytes)
            out.write(block.data)
        return len(rows)

    bar = tqdm(total=len(files), desc=f"Decoding {Path(label).name}", unit="file", delay=1)
    with bar, ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
        for done in pool.map(fill, range(0, len(files), chunk)):
            bar.update(done)
    with path.with_suffix(".hashes").open("wb") as file:
        np.save(file, hashes)
    return dict(sorted(failures.items()))
