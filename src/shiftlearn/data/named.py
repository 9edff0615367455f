"""Data sets known by name."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock
from torchvision import datasets

from shiftlearn.data.cache import cache_folder
from shiftlearn.data.sources import Source, from_arrays
from shiftlearn.errors import InputError

_TWO = ("train", "test")
PARTS = {
    "cifar10": _TWO,
    "cifar100": _TWO,
    "digits": ("train",),
    "fashion-mnist": _TWO,
    "mnist": _TWO,
    "stl10": (*_TWO, "unlabeled"),
    "svhn": (*_TWO, "extra"),
    "usps": _TWO,
}
_BY_FLAG = {
    "cifar10": datasets.CIFAR10,
    "cifar100": datasets.CIFAR100,
    "fashion-mnist": datasets.FashionMNIST,
    "mnist": datasets.MNIST,
    "usps": datasets.USPS,
}
_BY_SPLIT = {"stl10": datasets.STL10, "svhn": datasets.SVHN}
_NUMERALS = {"mnist", "svhn", "usps"}


def canonical(name: str) -> str | None:
    """The key in `PARTS` for any spelling of a name, such as `CIFAR-10` or `FashionMNIST`."""
    letters = name.lower().replace("-", "").replace("_", "")
    return next((key for key in PARTS if key.replace("-", "") == letters), None)


@lru_cache(maxsize=3)  # The runs of a study share these arrays.
def read(name: str, part: str, root: str | Path | None) -> Source:
    if name == "digits":
        from sklearn.datasets import load_digits  # Slow to import.

        digits = load_digits()
        return from_arrays(name, digits.images / 16, digits.target)

    folder = Path(root).expanduser() if root else cache_folder("downloads")
    try:
        with FileLock(cache_folder("downloads") / f"{name}.lock"):
            if name in _BY_SPLIT:
                dataset = _BY_SPLIT[name](folder, split=part, download=True)
            else:
                dataset = _BY_FLAG[name](folder, train=part == "train", download=True)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Could not download {name} into {folder}: {error}\n"
            "Point --data.download_dir at a folder that holds torchvision's copy."
        ) from None
    labels = dataset.labels if name in _BY_SPLIT else dataset.targets
    classes = None if name in _NUMERALS else dataset.classes
    labels = None if part == "unlabeled" else labels
    return from_arrays(f"{name}:{part}", np.asarray(dataset.data), labels, classes)
