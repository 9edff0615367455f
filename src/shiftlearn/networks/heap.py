"""Keeps one pass's memory for the next."""

import ctypes
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LARGEST_KEPT = 2**30


def keep_freed_memory() -> None:
    """glibc gives large blocks back at once, and faulting them in again takes up to a third of a
    pass on the CPU. This holds for the whole process."""
    if sys.platform == "linux":
        mallopt = ctypes.CDLL(None).mallopt
        if mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT):  # Before 2.35, it refuses.
            mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_KEPT - 1)
