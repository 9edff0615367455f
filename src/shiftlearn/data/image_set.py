"""The images of one role: rows of a uint8 array that other roles may share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from shiftlearn.data.batch import Samples

HOST_BYTES = 512 * 2**20
"""On a CPU, a larger cached array stays on disk."""
CHUNK_BYTES = 16 * 2**20


class OnDisk:
    """An `.npy` file, read by rows. It is mapped anew for each read, so memory stays flat."""

    def __init__(self, path: Path) -> None:
        self.path = path
        array = np.load(path, mmap_mode="r")
        self.shape, self.nbytes = array.shape, array.nbytes
        self.hashes: np.ndarray = np.load(path.with_suffix(".hashes"))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(np.load(self.path, mmap_mode="r")[rows])


Store = Tensor | OnDisk


def settle(store: Store, device: torch.device) -> Store:
    """Make the store resident on the device, if it fits."""
    room = torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else HOST_BYTES
    if store.nbytes > room:
        return store
    whole = torch.from_numpy(np.load(store.path)) if isinstance(store, OnDisk) else store
    return whole.to(device)


def hash_rows(array: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(array).reshape(len(array), -1)
    return np.array([xxh3_64_intdigest(row.data) for row in rows], np.uint64)


def _hashes(store: Store, rows: np.ndarray) -> np.ndarray:
    if isinstance(store, OnDisk):
        return store.hashes[rows]
    chunks = np.array_split(rows, min(len(rows), 1 + store.nbytes // CHUNK_BYTES))
    return np.concatenate([hash_rows(gather(store, chunk).cpu().numpy()) for chunk in chunks])


def gather(store: Store, rows: np.ndarray) -> Tensor:
    if isinstance(store, OnDisk):
        return store[rows]
    return store.index_select(0, torch.from_numpy(rows).to(store.device, non_blocking=True))


@dataclass(frozen=True)
class ImageSet:
    images: Store
    """(M, H, W, C), which is channels-last once permuted."""
    targets: Store | None
    """One per row of `images`."""
    rows: np.ndarray
    """The rows that belong to this set."""
    files: Sequence[str] | None = None
    """One per row of `images`, where they came from files."""
    full_mask: Callable[[int], Tensor] | None = None
    """Reads a row's mask at its own resolution."""
    groups: Sequence[str] | None = None
    """One per row of `images`, such as its patient."""
    failures: dict[int, str] = field(default_factory=dict)
    """Why some rows are blank."""
    nearness: Store | None = None
    """(M, H, W, 2): the bytes of a float16 per pixel, once a method has asked for depth."""

    @classmethod
    def whole(
        cls, images: Store, targets: Store | None = None, files: Sequence[str] | None = None
    ) -> "ImageSet":
        return cls(images, targets, np.arange(len(images)), files)

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, index: np.ndarray) -> "ImageSet":
        return replace(self, rows=self.rows[index])

    def labels(self) -> Tensor:
        """Every target, on the host."""
        assert self.targets is not None
        return gather(self.targets, self.rows).cpu()

    def without_targets(self) -> "ImageSet":
        return replace(self, targets=None, full_mask=None)

    def copy(self) -> "ImageSet":
        """The same images in an array of their own, so that the shared one can be freed."""
        targets = None if self.targets is None else gather(self.targets, self.rows)
        files = self.files and [self.files[row] for row in self.rows]
        copied = ImageSet.whole(gather(self.images, self.rows), targets, files)
        return replace(copied, groups=self.groups and self.units(), failures=self.unreadable())

    def name(self, index: int) -> str:
        row = self.rows[index]
        return self.files[row] if self.files else f"image {row}"

    def take(self, index: np.ndarray, device: torch.device | str = "cpu") -> Samples:
        def put(tensor: Tensor) -> Tensor:
            return tensor.to(device, non_blocking=tensor.is_cpu)

        rows = self.rows[index]
        images = put(gather(self.images, rows)).permute(0, 3, 1, 2)
        target = None if self.targets is None else put(gather(self.targets, rows))
        samples = Samples(images, put(torch.from_numpy(index)), target)
        if self.nearness is not None:
            samples.nearness = put(gather(self.nearness, rows)).view(torch.float16)[..., 0]
        return samples

    def sample(self, most: int, device: torch.device | str = "cpu") -> Iterator[Samples]:
        """Up to `most` evenly spaced images, in chunks of bounded size."""
        index = np.linspace(0, len(self) - 1, min(most, len(self))).round().astype(np.int64)
        step = max(1, CHUNK_BYTES // (self.images.nbytes // len(self.images)))
        for start in range(0, len(index), step):
            yield self.take(index[start : start + step], device)

    def hashes(self) -> np.ndarray:
        """A 64-bit hash of each image's pixels."""
        return _hashes(self.images, self.rows)

    def units(self) -> list[str]:
        """What each image is one of, when sampling error is counted: its group, or its pixels."""
        if self.groups:
            return [self.groups[row] for row in self.rows]
        return [f"{pixels:x}" for pixels in self.hashes().tolist()]

    def fingerprint(self, hashes: np.ndarray) -> str:
        """One hash of the images, from their `hashes`, and of the targets, in order."""
        targets = b"" if self.targets is None else _hashes(self.targets, self.rows).tobytes()
        return xxh3_128_hexdigest(hashes.tobytes() + targets)

    def unreadable(self) -> dict[int, str]:
        """The cause, by position, for each image whose file could not be decoded."""
        positions = np.flatnonzero(np.isin(self.rows, list(self.failures)))
        return {int(at): self.failures[self.rows[at]] for at in positions}
