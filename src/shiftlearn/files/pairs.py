"""Image files with their mask files."""

import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from shiftlearn.errors import listing, require
from shiftlearn.files import manifests
from shiftlearn.files.decoding import image_files, subfolders
from shiftlearn.files.masks import Legend

_MASK_FOLDER = re.compile(r"mask|(?<!un)label(?!l?ed)|seg|ann|truth|(?<![a-z])gt", re.IGNORECASE)
DEPTH_FOLDERS = ("depth", "depths")
_MASK_ENDING = re.compile(r"[_\-. ](mask|label|seg|segmentation|gt|l|depth|seed|scribble)s?$")


@dataclass
class Pairs:
    origin: str
    images: list[str]
    masks: list[str]
    """Empty for a role that needs none."""
    legend: Legend | None = None
    """Set by a native layout, which knows what its values mean."""
    groups: list[str] | None = None


def _stem(file: str, folder: Path) -> str:
    return file[len(str(folder)) + 1 :].rpartition(".")[0].casefold()


def match(
    images: Path,
    masks: Path | None,
    files: list[str] | None = None,
    mask_stem: Callable[[str], str] = lambda stem: stem,
    kind: str = "mask",
) -> Pairs:
    """Pair by the path below each folder, whatever the extension or letter case.

    A mask's name may also end in `_mask` or the like.
    """
    for folder in filter(None, (images, masks)):
        require(folder.is_dir(), f"{folder} does not exist.")
    files = image_files(images) if files is None else files
    require(files, f"{images} holds no images.")
    if masks is None:
        return Pairs(str(images), files, [])

    exact: dict[str, list[str]] = {}
    shortened: dict[str, list[str]] = {}
    for file in image_files(masks):
        exact.setdefault(stem := _stem(file, masks), []).append(file)
        shortened.setdefault(_MASK_ENDING.sub("", stem), []).append(file)
    stems = [mask_stem(_stem(file, images)) for file in files]
    found = [exact.get(stem) or shortened.get(stem, []) for stem in stems]
    lacking = [os.path.relpath(f, images) for f, own in zip(files, found, strict=True) if not own]
    require(
        not lacking,
        f"{len(lacking)} image(s) in {images} have no {kind} in {masks}: {listing(lacking)}."
        + " Images without masks belong in --data.unlabelled." * (kind == "mask"),
    )
    uses = Counter(stems)
    unclear = [f for f, s, own in zip(files, stems, found, strict=True) if len(own) + uses[s] > 2]
    require(not unclear, f"Several images or masks share the names of {listing(unclear)}.")
    return Pairs(str(images), files, [own[0] for own in found])


def in_manifest(manifest: Path, role: str, with_masks: bool) -> Pairs:
    """A row's label is the path of its mask."""
    listed = manifests.select(manifest, role)
    masks = [manifests.resolve(manifest, entry.label) for entry in listed if with_masks]
    images = [entry.path for entry in listed]
    return Pairs(f"{manifest}:{role}", images, masks, groups=manifests.groups(listed))


def _mirror(images: Path, masks: Path) -> bool:
    """Whether the second folder holds the first's masks, and is not a class such as `mask`."""
    if images.name.casefold() == "images":
        return True
    stems = [{_stem(file, folder) for file in image_files(folder)} for folder in (images, masks)]
    return stems[0] <= {_MASK_ENDING.sub("", stem) for stem in stems[1]} | stems[1]


def in_folder(folder: Path, with_masks: bool) -> Pairs:
    """A folder with `images` and `masks`, or two subfolders whose names say which is which."""
    require(folder.is_dir(), f"{folder} is not a folder.")
    children = {child.name.casefold(): child for child in subfolders(folder)}
    beside_depth = bool(set(children) & set(DEPTH_FOLDERS))
    if "images" in children or len(children) > 2:
        children = {name: own for name, own in children.items() if name not in DEPTH_FOLDERS}
    masks = [child for name, child in children.items() if _MASK_FOLDER.search(name)]
    images = [child for child in children.values() if child not in masks]
    masks = [children["masks"]] if "masks" in children else masks
    images = [children["images"]] if "images" in children and masks else images
    if len(images) == 1 and masks and not with_masks and _mirror(images[0], masks[0]):
        return match(images[0], None)
    if not with_masks:
        return match(
            children["images"] if list(children) == ["images"] and beside_depth else folder, None
        )
    require(
        len(images) == len(masks) == 1,
        f"{folder} needs the subfolders images and masks, and has "
        f"{listing(list(children)) or 'none'}. Or give the two folders, as [IMAGES,MASKS].",
    )
    return match(images[0], masks[0])
