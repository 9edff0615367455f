"""Files are decoded once, in parallel, into an array on disk."""

import json
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path
from tqdm import tqdm
from xxhash import xxh3_64_hexdigest

from shiftlearn.data.image_set import OnDisk, hash_rows
from shiftlearn.files.workers import Block, Decode, decoded

VERSION = 3
"""Raise it when decoding or resizing changes, so that old arrays are not used."""
BLOCK_BYTES = 2**21


def cache_folder(kind: str) -> Path:
    root = Path(os.environ.get("SHIFTLEARN_CACHE") or user_cache_path("shiftlearn"))
    root.mkdir(parents=True, exist_ok=True)
    (root / kind).mkdir(mode=0o700, exist_ok=True)  # It holds copies of the user's images.
    return root / kind


def decode_once(
    files: Sequence[str],
    decode: Decode,
    shape: tuple[int, ...],
    label: str,
    recipe: object = None,
    light: bool = False,
) -> tuple[OnDisk, dict[int, str]]:
    """One uint8 row per file, and the cause for each row that could not be decoded.

    `label` names the source and `recipe` holds whatever else `decode` depends on. A changed,
    added or removed file replaces the source's array. `light` is that of `decoded`.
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
            size = max(1, min(256, len(files) // 32, BLOCK_BYTES // math.prod(shape)))
            blocks = decoded(files, decode, shape, size, light)
            failures = _write(partial, blocks, (len(files), *shape), label)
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
    path: Path, blocks: Iterable[Block], shape: tuple[int, ...], label: str
) -> dict[int, str]:
    failures: dict[int, str] = {}
    hashes, start = [], 0
    bar = tqdm(total=shape[0], desc=f"Decoding {Path(label).name}", unit="file", delay=1)
    with bar, path.open("wb") as out:
        header = {"descr": "|u1", "fortran_order": False, "shape": tuple(map(int, shape))}
        np.lib.format.write_array_header_1_0(out, header)
        for block in blocks:
            out.write(block.rows.data)
            hashes.append(hash_rows(block.rows))
            failures |= {start + at: cause for at, cause in block.failures.items()}
            start += len(block.rows)
            bar.update(len(block.rows))
    with path.with_suffix(".hashes").open("wb") as file:
        np.save(file, np.concatenate(hashes))
    return failures
