"""Splits by group, such as a patient or a video, so that none is in two roles."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from shiftlearn import seeds
from shiftlearn.data.splits import Rows
from shiftlearn.errors import InputError, listing, require


def groups_of(files: Sequence[str], origin: str, pattern: str) -> list[str]:
    """The pattern's match, or its first bracket, in each file's path below the source."""
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise InputError(
            f"The group pattern '{pattern}' is no regular expression: {error}."
        ) from None
    folder = origin if files[0].startswith(origin) else str(PurePath(files[0]).parent)
    matches = [search(file[len(folder) + 1 :]) for file in files]
    strays = [file for file, found in zip(files, matches, strict=True) if not found]
    require(not strays, f"The group pattern '{pattern}' does not match {listing(strays, 3)}.")
    return [found[min(1, found.re.groups)] for found in matches if found]


def carve(groups: Sequence[str], labelled: int | None, val: int, test: int, seed: int) -> Rows:
    """Deal whole groups out as test, val and labelled, and the rest as the pool."""
    names, group = np.unique(groups, return_inverse=True)
    require(
        len(names) >= test + val + (labelled or 1),
        f"There are {len(names)} groups, too few for {labelled or 1} labelled, {val} val and "
        f"{test} test.",
    )
    order = seeds.generator(seed, "groups").permutation(len(names))
    dealt = np.split(order, np.cumsum([test, val, labelled or len(names)]))
    roles = zip(("test", "val", "labelled", "unlabelled"), dealt, strict=True)
    return {role: np.flatnonzero(np.isin(group, own)) for role, own in roles if len(own)}
