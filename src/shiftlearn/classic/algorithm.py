"""What every algorithm is, and how it is found by name."""

from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any, ClassVar, Literal

import cv2
import numpy as np

from shiftlearn.classic.seeds import UNMARKED
from shiftlearn.errors import InputError, require, unknown
from shiftlearn.files.masks import shrink

Kind = Literal["edges", "regions", "objects"]


@dataclass(kw_only=True)
class Algorithm:
    """Subclass it and write `labels`. Its fields are its settings."""

    kind: ClassVar[Kind] = "regions"
    """What it finds without seeds. With them, it finds their classes."""
    seeds: ClassVar[Literal["never", "optional", "required"]] = "never"
    most_classes: ClassVar[int] = 254
    """Of the seeds."""
    cuts: ClassVar[bool] = False
    """Whether it needs `graph_cuts`."""
    side: int | None = None
    """A larger image is shrunk to this longer side, and its mask is enlarged again."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, zero = getattr(self, field.name), field.default == 0
            fits = not isinstance(value, int | float) or value > 0 or (value == 0 and zero)
            require(fits, f"{type(self).__name__}'s {field.name} must be positive, not {value}.")
        require(self.side is None or self.side >= 16, "side must be at least 16.")
        if self.cuts:
            graph_cuts()

    def labels(self, image: np.ndarray, seeds: Any) -> np.ndarray:
        """(H, W) whole numbers, from (H, W, 3) uint8 and from (H, W) seeds or None."""
        raise NotImplementedError

    def shrunk(self, image: np.ndarray) -> np.ndarray:
        scale = min(1, (self.side or np.inf) / max(image.shape[:2]))
        size = [max(min(8, n), round(scale * n)) for n in image.shape[1::-1]]
        return cv2.resize(image, size, interpolation=cv2.INTER_AREA)

    def __call__(self, image: np.ndarray, seeds: np.ndarray | None = None) -> np.ndarray:
        size, small = image.shape[:2], self.shrunk(image)
        require(min(size) >= 8, f"it is {size[1]} x {size[0]}, and needs 8 pixels a side")
        if (small == small[0, 0]).all():
            return np.zeros(size, np.uint8)
        if seeds is not None and seeds.shape != small.shape[:2]:  # Thin strokes must survive.
            rows, columns = np.nonzero(seeds != UNMARKED)
            marks, (height, width) = seeds[rows, columns], seeds.shape
            seeds = np.full(small.shape[:2], UNMARKED, seeds.dtype)
            seeds[rows * len(seeds) // height, columns * seeds.shape[1] // width] = marks
        labels = np.asarray(self.labels(small, seeds))
        if self.kind == "regions" and seeds is None:
            labels = renumbered(labels)
        require(labels.max() < 2**16, "it has over 65,535 regions")
        return shrink(labels.astype(np.uint8 if labels.max() < 256 else np.uint16), *size)


def renumbered(labels: np.ndarray) -> np.ndarray:
    """From 0, without gaps."""
    return (np.cumsum(np.bincount(labels.ravel()) > 0) - 1)[labels]


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255


def lab(image: np.ndarray) -> np.ndarray:
    """CIELAB, in which lightness runs from 0 to 100."""
    return cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def graph_cuts() -> Any:
    try:
        return import_module("maxflow")
    except ImportError:
        raise InputError(
            "Graph cuts need PyMaxflow, which is under the GPL. Install it: pip install PyMaxflow"
        ) from None


def built_in(base: type[Algorithm] = Algorithm) -> dict[str, type[Algorithm]]:
    exported = import_module("shiftlearn.classic").__all__
    found = {child.__name__: child for child in base.__subclasses__()}
    below = {name: own for child in found.values() for name, own in built_in(child).items()}
    return {name: own for name, own in (found | below).items() if name in exported}


def named(name: str) -> type[Algorithm]:
    """Letter case, dashes and American spelling do not matter."""

    def key(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower())).replace("ized", "ised")

    known = built_in()
    if found := [own for text, own in known.items() if key(text) == key(name)]:
        return found[0]
    raise unknown("algorithm", name, known, "`shiftlearn segment --help` lists them.")
