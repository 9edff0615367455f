"""Carve one labelled set into roles."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from xxhash import xxh3_128_hexdigest

from shiftlearn import seeds
from shiftlearn.errors import InputError, require

Protocol = Literal["ratio", "class-swap"]
Rows = dict[str, np.ndarray]
"""Rows of the labelled source per role, and rows of the contaminant under `contaminant`."""


@dataclass
class Split:
    """The settings of a carving; `ClassificationData` documents them."""

    labels_per_class: int | None = None
    val_per_class: int = 0
    test_per_class: int = 0
    pool_size: int | None = None
    mismatch: float = 0.0
    protocol: Protocol = "ratio"
    labelled_in_pool: bool = False
    seed: int = 0
    imbalance: float = 1.0

    def __post_init__(self) -> None:
        require(0 <= self.mismatch <= 1, f"mismatch is a share from 0 to 1, not {self.mismatch}.")
        require(
            self.imbalance == 1 or (self.imbalance > 1 and self.pool_size),
            "imbalance is a ratio of at least 1, and needs a pool_size.",
        )
        for name in ("labels_per_class", "pool_size"):
            require(
                getattr(self, name) is None or getattr(self, name) > 0, f"{name} must be positive."
            )
        for name in ("val_per_class", "test_per_class"):
            require(getattr(self, name) >= 0, f"{name} cannot be negative.")

    def carve(
        self,
        labels: np.ndarray,
        classes: list[str],
        seen: list[int],
        pool: bool = True,
        contaminants: int | None = None,
    ) -> Rows:
        """Fill the roles from `labels`, the foreign share from `contaminants` images if given.

        Each class has one seeded order, dealt out as test, val, labelled and pool. A change to
        the pool therefore leaves the other roles alone, and a larger label budget extends a
        smaller one.
        """
        dealt: dict[str, list[np.ndarray]] = {"labelled": [], "val": [], "test": [], "ood": []}
        left: dict[int, np.ndarray] = {}
        held = self.test_per_class + self.val_per_class
        for label, name in enumerate(classes):
            order = seeds.generator(self.seed, name).permutation(np.flatnonzero(labels == label))
            test, val, left[label] = np.split(order, [self.test_per_class, held])
            dealt["test" if label in seen else "ood"].append(test)
            if label not in seen:
                continue
            wanted = self.labels_per_class or 1
            require(len(order), f"Class '{name}' has no images.")
            require(
                len(order) >= held + wanted,
                f"Class '{name}' has {len(order)} images, too few for {wanted} labelled"
                + (f" and {held} held out." if held else "."),
            )
            labelled = left[label][: self.labels_per_class]
            dealt["val"].append(val)
            dealt["labelled"].append(labelled)
            if not (self.labelled_in_pool or self.protocol == "class-swap"):
                left[label] = left[label][len(labelled) :]

        rows = {role: np.sort(np.concatenate(parts)) for role, parts in dealt.items() if parts}
        if pool:
            own = {classes[label]: left[label] for label in seen}
            foreign = {classes[c]: left[c] for c in left if c not in seen and len(left[c])}
            if self.protocol == "class-swap":
                require(contaminants is None, "The class-swap protocol takes no contaminant.")
                rows["unlabelled"] = self._swap_classes(own, foreign)
            elif contaminants is None:
                rows["unlabelled"] = np.concatenate(self._mix(own, foreign))
            else:
                order = seeds.generator(self.seed, "contaminant").permutation(contaminants)
                rows["unlabelled"], rows["contaminant"] = self._mix(own, {"contaminant": order})
        return {role: found for role, found in rows.items() if len(found)}

    def _mix(self, own: Rows, foreign: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Guo et al. 2020: a share `mismatch` even over the foreign classes, the rest over ours."""
        if self.pool_size is None and not self.mismatch:
            return np.concatenate(list(own.values())), np.empty(0, np.int64)
        require(
            foreign or not self.mismatch,
            "mismatch needs foreign images: name the seen `classes`, or give a `contaminant`.",
        )
        size = self.pool_size or min(
            int(len(groups) * min(map(len, groups.values())) / share)
            for groups, share in ((own, 1 - self.mismatch), (foreign, self.mismatch))
            if share
        )
        strangers = round(size * self.mismatch)
        shares = seeds.generator(self.seed, "imbalance").permutation(
            np.geomspace(1, self.imbalance, len(own))
        )
        return _deal(own, size - strangers, shares), _deal(
            foreign, strangers, np.ones(len(foreign))
        )

    def _swap_classes(self, own: Rows, foreign: Rows) -> np.ndarray:
        """Oliver et al. 2018: all images of k classes, k being the number of unseen ones."""
        require(
            self.pool_size is None, "The class-swap protocol takes whole classes: drop pool_size."
        )
        total = len(foreign)
        require(total, "The class-swap protocol needs unseen classes: name the seen `classes`.")
        swapped = round(total * self.mismatch)
        require(
            abs(swapped - total * self.mismatch) < 0.02 and total - swapped <= len(own),
            f"With {len(own)} seen and {total} unseen classes, class-swap needs a mismatch that is "
            f"a multiple of 1/{total} and at least {max(0, total - len(own))}/{total}.",
        )
        kept = list(own.values())[len(own) - (total - swapped) :]
        return np.concatenate([*list(foreign.values())[:swapped], *kept])


def _deal(groups: Rows, total: int, shares: np.ndarray) -> np.ndarray:
    """`total` rows in proportion to `shares`. The first groups make up for the rounding."""
    taken, counts = [np.empty(0, np.int64)], (total * shares // shares.sum()).astype(int)
    counts[: total - counts.sum()] += 1
    for wanted, (name, rows) in zip(counts, groups.items(), strict=True):
        require(
            wanted <= len(rows),
            f"The pool needs {wanted} images of '{name}', and {len(rows)} are left. "
            "Lower pool_size or change mismatch.",
        )
        taken.append(rows[:wanted])
    return np.concatenate(taken)


def hold_out(labels: np.ndarray, groups: np.ndarray, seed: int, share: float = 0.2) -> np.ndarray:
    """A mask over about `share` of each class, in whole groups, but never a class's last image."""
    _, group = np.unique(groups, return_inverse=True)
    members = np.split(group.argsort(), np.bincount(group).cumsum()[:-1])
    left = np.bincount(labels)
    owed, held = np.maximum(1, (share * left).round()), np.zeros(len(labels), bool)
    for chosen in seeds.generator(seed, "hold out").permutation(len(members)):
        present, counts = np.unique(labels[members[chosen]], return_counts=True)
        if (owed[present] > 0).any() and (left[present] > counts).all():
            held[members[chosen]] = True
            owed[present] -= counts
            left[present] -= counts
    return held


def identity(files: Sequence[str], labels: np.ndarray | None = None) -> str:
    """A hash of a source's labels and file names, which survives a move of its folder."""
    start = os.path.commonprefix(list(files)).rfind(os.sep) + 1  # noqa: RUF071
    names = ascii([file[start:] for file in files]).encode()
    return xxh3_128_hexdigest(names + (b"" if labels is None else labels.tobytes()))


def to_saved(rows: Rows, classes: list[str], source: str) -> dict[str, Any]:
    return {
        "classes": classes,
        "source": source,
        "rows": {role: found.tolist() for role, found in rows.items()},
    }


def from_saved(path: str | Path, source: str, origin: str) -> tuple[Rows, list[str]]:
    """The rows and seen classes in a run's `split.json`, checked against the source's hash."""
    try:
        saved = json.loads(Path(path).read_bytes())
        rows = {role: np.array(found, np.int64) for role, found in saved["rows"].items()}
        classes, expected, _ = saved["classes"], saved["source"], rows["labelled"]
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read the split {path}: {error!r}") from None
    require(expected == source, f"The split {path} was made from other images than {origin}.")
    return rows, classes
