"""Classes are matched by name, never by position, since each role may list its own."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from shiftlearn.data.roles import FOREIGN
from shiftlearn.data.sources import Source
from shiftlearn.errors import listing, require, unknown


def _loose(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def find(names: Sequence[str], classes: Sequence[str]) -> list[int]:
    """Each name's position in `classes` or `FOREIGN`. Letter case counts only where it must."""
    exact = {name: position for position, name in enumerate(classes)}
    loose = {_loose(name): position for name, position in exact.items()}
    if len(loose) < len(exact) or len(set(map(_loose, names))) < len(set(names)):
        loose = {}
    return [exact.get(name, loose.get(_loose(name), FOREIGN)) for name in names]


def seen_positions(source: Source, chosen: Sequence[int | str] | None) -> list[int]:
    """The positions of the `chosen` classes. A number is a position unless it is also a name."""
    seen = set(range(len(source.classes)) if chosen is None else ())
    numerals = all(name.isdigit() for name in source.classes)
    for choice in chosen or ():
        [position] = find([str(choice)], source.classes)
        if position == FOREIGN and isinstance(choice, int) and not numerals:
            position = choice
        if not 0 <= position < len(source.classes):
            raise unknown(f"class of {source.origin}", str(choice), source.classes)
        seen.add(position)
    require(len(seen) > 1, f"Training needs two classes, and {source.origin} gives {len(seen)}.")
    return sorted(seen)


def relabel(source: Source, classes: list[str], allow_foreign: bool) -> np.ndarray:
    """The source's labels as positions in `classes`."""
    assert source.labels is not None
    labels = np.array(find(source.classes, classes))[source.labels]
    strangers = [source.classes[label] for label in np.unique(source.labels[labels == FOREIGN])]
    require(
        allow_foreign or not strangers,
        f"{source.origin} has classes that training does not: {listing(strangers)}. "
        f"The training classes are {listing(classes)}. Foreign images belong in --data.ood.",
    )
    return labels
