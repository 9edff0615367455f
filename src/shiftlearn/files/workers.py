"""Work on files in parallel, in order, and only a little ahead of whatever takes the results."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed

from shiftlearn.files.decoding import UNREADABLE

T = TypeVar("T")
R = TypeVar("R")
Decode = Callable[[str], np.ndarray]

MOST_WORKERS = 16
PROCESSES_FROM = 5000
"""Files. Pillow reads headers in Python, so threads cannot share the work on small ones."""


def ahead(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on threads. Unlike an executor's own, it holds few results at a time."""
    workers = min(MOST_WORKERS, os.cpu_count() or 1)
    with ThreadPoolExecutor(workers) as pool:
        waiting: deque[Future[R]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > max(2, workers):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _in_processes(work: Callable[[T], R], items: Iterable[T], overlap: bool) -> Iterator[R]:
    """In turns, since joblib runs ahead without limit."""
    workers, items = min(MOST_WORKERS, cpu_count()), iter(items)
    form = "generator" if overlap else "list"
    while turn := list(islice(items, 8 * workers)):
        yield from Parallel(workers, return_as=form, batch_size=1)(map(delayed(work), turn))


class Block(NamedTuple):
    files: Sequence[str]
    rows: np.ndarray
    """uint8, and zeros for a file that failed."""
    failures: dict[int, str]
    """The cause, by position."""


def _block(decode: Decode, shape: tuple[int, ...], files: Sequence[str]) -> Block:
    block = Block(files, np.zeros((len(files), *shape), np.uint8), {})
    for position, file in enumerate(files):
        try:
            block.rows[position] = decode(file)
        except UNREADABLE as error:
            block.failures[position] = getattr(error, "strerror", None) or str(error)
    return block


def decoded(
    files: Sequence[str],
    decode: Decode,
    shape: tuple[int, ...],
    size: int,
    light: bool = False,
    overlap: bool = True,
) -> Iterator[Block]:
    """Blocks of `size` files.

    `light`: `decode` needs no torch, so processes start quickly. `overlap`: they work on while the
    caller does, which stalls a caller whose own threads need every core.
    """
    work = partial(_block, decode, shape)
    chunks = (files[at : at + size] for at in range(0, len(files), size))
    if light and len(files) >= PROCESSES_FROM:
        return _in_processes(work, chunks, overlap)
    return ahead(work, chunks)
