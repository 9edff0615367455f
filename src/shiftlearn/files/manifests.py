"""CSV files that list images: `path` and `label`, and optionally `role` and `group`."""

import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from shiftlearn.description import ROLES, Role
from shiftlearn.errors import InputError, listing, require
from shiftlearn.files.tables import read_table

SUFFIXES = (".csv", ".tsv")
COLUMNS = {
    "path": ("path", "imagepath", "filepath", "filename", "file", "image"),
    "label": ("label", "class", "classname", "category", "mask", "maskpath"),
    "role": ("role", "split"),
    "group": ("group",),
}
_SPELLINGS: dict[str, Role] = {role: role for role in ROLES} | {
    "labeled": "labelled",
    "unlabeled": "unlabelled",
    "pool": "unlabelled",
    "valid": "val",
    "validation": "val",
}


class Entry(NamedTuple):
    line: int
    path: str
    label: str
    role: Role
    group: str


def is_manifest(path: object) -> bool:
    return isinstance(path, Path) and path.suffix.lower() in SUFFIXES and path.is_file()


def resolve(manifest: Path, cell: str) -> str:
    """A path as typed on any system, relative to the manifest's folder."""
    return os.path.normpath(os.path.join(manifest.parent, cell.replace("\\", "/")))  # noqa: PTH118


def entries(manifest: Path) -> list[Entry]:
    """Without a role, a row is `labelled` if it has a label and `unlabelled` if not."""
    found: dict[str, Entry] = {}
    for line, row in read_table(manifest, COLUMNS, ["path"]):
        where, label, typed = f"{manifest}, line {line}", row.get("label", ""), row.get("role", "")
        require(row["path"], f"{where}: the path is empty.")
        if typed.casefold() in ("", "train", "training"):
            role: Role = "labelled" if label else "unlabelled"
        elif typed.casefold() in _SPELLINGS:
            role = _SPELLINGS[typed.casefold()]
        else:
            raise InputError(f"{where}: the role '{typed}' is none of {listing(ROLES)}.")
        require(label or role in ("unlabelled", "ood"), f"{where}: a {role} image needs a label.")
        entry = Entry(line, resolve(manifest, row["path"]), label, role, row.get("group", ""))
        first = found.setdefault(entry.path, entry)
        require(
            first[1:] == entry[1:],
            f"{where}: {row['path']} is on line {first.line} with another label, role or group.",
        )
    require(found, f"{manifest} lists no images.")
    return sorted(found.values(), key=lambda entry: entry.path)  # As a folder is listed.


def roles(manifest: Path) -> list[Role]:
    present = {entry.role for entry in entries(manifest)}
    return [role for role in ROLES if role in present]


def select(manifest: Path, role: str) -> list[Entry]:
    """The rows of that role. A file that marks no roles may be given for any, and is then whole."""
    listed = entries(manifest)
    present = {entry.role for entry in listed}
    if role in present:
        return [entry for entry in listed if entry.role == role]
    whole = present == {"labelled"} or (present == {"unlabelled"} and role == "ood")
    hint = " It needs a column named label." if present == {"unlabelled"} else ""
    require(whole, f"{manifest} has no {role} rows, only {listing(sorted(present))} ones.{hint}")
    return listed


def groups(listed: list[Entry]) -> list[str] | None:
    """An image without a group is a group of its own."""
    named = any(entry.group for entry in listed)
    return [entry.group or entry.path for entry in listed] if named else None


def class_names(listed: list[Entry]) -> list[str]:
    """Each row's label. `Cat` and `cat` are one class, but the letters `A` and `a` are two."""

    def key(label: str) -> str:
        return label.casefold() if len(label) > 1 else label

    counts = Counter(entry.label for entry in listed)
    usual = {key(label): label for label in sorted(counts, key=lambda name: (counts[name], name))}
    return [usual[key(entry.label)] for entry in listed]
