"""From what the user typed to a source: `folder`, `file.npz`, `cifar10`, each with a `:part`."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
from torch.utils.data import Dataset

from shiftlearn.data import named
from shiftlearn.data.cache import stamp
from shiftlearn.data.sources import Files, Source, encode, from_arrays, from_dataset
from shiftlearn.description import Role
from shiftlearn.errors import InputError, listing, require, unknown
from shiftlearn.files import manifests
from shiftlearn.files.decoding import image_files, subfolders

Location = str | Path | Dataset
"""With `os.PathLike` here, the command line would read `null` as a folder called None."""

PARTS: dict[Role, str] = {
    "labelled": "train",
    "unlabelled": "train",
    "val": "val",
    "test": "test",
    "ood": "test",
}
_FOLDER_PARTS = {"train", "val", "test"}


def parse(location: str | os.PathLike) -> tuple[Path | str, str | None]:
    """An existing path or a data set's name, and the part that follows it, if any."""
    text, part = os.fspath(location), None
    if not Path(text).expanduser().exists() and (match := re.fullmatch(r"(.+):(\w+)", text)):
        text, part = match.groups()
    path, name = Path(text).expanduser(), named.canonical(text)
    if text and path.exists():
        return path.absolute(), part
    if name:
        return name, part
    if re.fullmatch(r"[\w-]+", text):
        hint = f"There is no such path, and the known names are {listing(list(named.PARTS))}."
        raise unknown("folder or data set", text, named.PARTS, hint)
    raise InputError(f"{text or 'An empty path'} does not exist.")


def absolute(location: object) -> object:
    """The location with its path made absolute, so that a saved run works from any folder."""
    if not isinstance(location, str):
        return location
    try:
        where, part = parse(location)
    except InputError:
        return location
    return f"{where}:{part}" if part else str(where)


def parts(location: Location) -> list[str]:
    """The parts, such as `train` and `test`, that the location is divided into."""
    if isinstance(location, Dataset):
        return []
    where, part = parse(location)
    return [] if part else _parts(where)


def _parts(where: Path | str) -> list[str]:
    if isinstance(where, str):
        return list(named.PARTS[where])
    if manifests.is_manifest(where):
        return list(manifests.roles(where))
    if where.is_dir():
        return list(_part_folders(where))
    with _archive(where) as archive:
        return [key.removesuffix("_images") for key in archive if key.endswith("_images")]


def _part_folders(folder: Path) -> dict[str, Path]:
    children = {child.name.lower(): child for child in subfolders(folder)}
    return children if "train" in children and _FOLDER_PARTS & set(children) - {"train"} else {}


def is_manifest(location: object) -> bool:
    return isinstance(location, str | os.PathLike) and manifests.is_manifest(parse(location)[0])


def read(
    location: Location, role: Role, download_dir: str | Path | None = None, labelled: bool = False
) -> Source:
    """The source at `location`. The role chooses among its parts, unless the user named one."""
    part, labelled = PARTS[role], labelled or role not in ("unlabelled", "ood")
    if isinstance(location, Dataset):
        return from_dataset(location, labelled)
    where, chosen = parse(location)
    if isinstance(where, Path) and manifests.is_manifest(where):
        listed = manifests.select(where, chosen or role)
        names = manifests.class_names(listed) if labelled else None
        files, groups = [entry.path for entry in listed], manifests.groups(listed)
        return Files(
            f"{where}:{chosen or role}", *encode(names, None, len(files)), files, groups=groups
        )
    if isinstance(where, Path) and where.is_dir():
        return _read_folder(folder_part(where, chosen, part), labelled)
    part = _choose(where, _parts(where), chosen, part)
    if isinstance(where, str):
        return named.read(where, part, download_dir)
    return _read_npz(where, part and f"{part}_", labelled, stamp(str(where)))


def folder_part(folder: Path, chosen: str | None, default: str) -> Path:
    """The folder's `train`, `val` or `test`, if it is divided in that way."""
    available = _part_folders(folder) if folder.is_dir() else {}
    part = _choose(folder, list(available), chosen, default)
    return available[part] if part else folder


def _choose(where: Path | str, available: list[str], chosen: str | None, default: str) -> str:
    if not (available or chosen):
        return ""
    part = chosen or default
    require(
        part in available,
        f"{where} has no part '{part}'. Its parts: {listing(available) or 'none'}.",
    )
    return part


def _read_folder(folder: Path, labelled: bool) -> Source:
    files = image_files(folder)
    require(files, f"{folder} holds no images.")
    if not labelled:
        return Files(str(folder), None, [], files)
    tops = [file[len(str(folder)) + 1 :].partition(os.sep) for file in files]
    loose = [name for name, separator, _ in tops if not separator]
    require(
        not loose,
        f"{folder} needs one subfolder per class, and these images are in none: {listing(loose)}.",
    )
    position = {child.name: i for i, child in enumerate(subfolders(folder))}
    labels = np.array([position[name] for name, _, _ in tops])
    return Files(str(folder), labels, list(position), files)


@contextmanager
def _archive(path: Path) -> Iterator[np.lib.npyio.NpzFile]:
    require(path.suffix.lower() == ".npz", f"{path} is not a folder, a .csv file or an .npz file.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            yield archive
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


@lru_cache(maxsize=3)  # The runs of a study share these arrays.
def _read_npz(path: Path, prefix: str, labelled: bool, version: object) -> Source:
    with _archive(path) as archive:
        require(
            f"{prefix}images" in archive,
            f"{path} has no array 'images' or 'train_images', only {listing(archive.files)}.",
        )
        labels = archive.get(f"{prefix}labels") if labelled else None
        origin = f"{path}:{prefix[:-1]}" if prefix else str(path)
        return from_arrays(origin, archive[f"{prefix}images"], labels, archive.get("classes"))
