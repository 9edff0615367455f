"""Images with one label per pixel."""

import re
import statistics
from dataclasses import replace
from pathlib import Path
from typing import Any

from shiftlearn.data import depth, groups, locations, splits
from shiftlearn.data.base import Data
from shiftlearn.data.image_set import ImageSet, Store
from shiftlearn.data.layouts import CLASS_SETS, LAYOUTS
from shiftlearn.data.mask_sets import as_source, load_pairs, mask_values
from shiftlearn.data.roles import Roles
from shiftlearn.description import Description, Role, Shape, Size, as_size
from shiftlearn.errors import InputError, listing, require, unknown
from shiftlearn.files import manifests, pairs
from shiftlearn.files.masks import Legend, read_palette
from shiftlearn.files.pairs import Pairs
from shiftlearn.losses import IGNORE
from shiftlearn.settings import Settings

Place = str | Path | list[str]

MAX_DEFAULT_SIDE = 512
_PARTS: dict[Role, str] = {"labelled": "train", "unlabelled": "train", "val": "val", "test": "test"}


class SegmentationData(Data):
    """Fills the roles from folders, or by carving the labelled images by group.

    A place is a folder with `images` and `masks`, a list of two folders, a CSV manifest, or a
    native layout such as `cityscapes:ROOT` or `cityscapes:ROOT:val`.

    Args:
        labelled: Training images with masks.
        unlabelled: The pool, or target domain. It needs no masks.
        val: Images with masks that may pick settings and checkpoints.
        test: Images with masks that are only scored.
        classes: Their names, their count, or `cityscapes`, `synthia16`, `synthia13`, `camvid` or
            `voc`. By default, what the layout, the palette or the labelled masks hold.
        palette: Each class's id or colour by name, or a CSV with the columns name, r, g and b.
        ignore_index: The mask value that is neither trained on nor scored. By default 255,
            unless the masks are black and white.
        image_size: The working size, as a side or [height, width]. By default, the labelled
            images' median size, at most 512 a side. Scores use the masks' own size.
        target_size: Another working size for `unlabelled` and `test`.
        channels: 1 or 3. By default, 1 only if the labelled images are greyscale.
        group: A regular expression that finds the group in a file's name, such as `patient[0-9]+`.
            By default each image is its own group.
        labelled_groups: How many groups keep their masks. The rest become the pool.
        val_groups: How many groups to hold out as `val`.
        test_groups: How many groups to hold out as `test`.
        split_seed: Seeds the carving, apart from the run's seed.
        split: A run's `split.json`, used in place of the split settings.
    """

    task = "segmentation"

    def __init__(
        self,
        labelled: Place | None = None,
        unlabelled: Place | None = None,
        val: Place | None = None,
        test: Place | None = None,
        classes: int | list[str] | str | None = None,
        palette: dict[str, int | list[int] | str] | str | Path | None = None,
        ignore_index: int | None = None,
        image_size: Size | None = None,
        target_size: Size | None = None,
        channels: int | None = None,
        group: str | None = None,
        labelled_groups: int | None = None,
        val_groups: int = 0,
        test_groups: int = 0,
        split_seed: int = 0,
        split: str | Path | None = None,
        batch_size: int = 8,
        **kwargs: Any,
    ) -> None:
        super().__init__(batch_size=batch_size, **kwargs)
        given = zip(_PARTS, (labelled, unlabelled, val, test), strict=True)
        self.places = {role: place for role, place in given if place is not None}
        self.classes, self.palette, self.ignore_index = _class_names(classes), palette, ignore_index
        self.image_size, self.target_size = as_size(image_size), as_size(target_size)
        self.channels, self.group, self.saved_split = channels, group, split
        self.carving = labelled_groups, val_groups, test_groups, split_seed
        require(channels in (None, 1, 3), f"channels must be 1 or 3, not {channels}.")
        require(
            min(val_groups, test_groups) >= 0 and (labelled_groups is None or labelled_groups > 0),
            "labelled_groups must be positive, and val_groups and test_groups at least 0.",
        )

    def settings(self) -> Settings:
        settings = super().settings()
        paths = {*_PARTS, "palette", "split"} & set(settings)
        return settings | {key: _absolute(settings[key]) for key in paths}

    def load(self, wanted: set[Role], needed: set[Role], trained: Description | None) -> Roles:
        places = self.places
        if "labelled" in places and ("labelled" in wanted or not needed <= set(places)):
            if not _layout(places["labelled"]) and locations.is_manifest(places["labelled"]):
                listed = locations.parts(places["labelled"])  # type: ignore[arg-type]
                places = {r: places["labelled"] for r in _PARTS if r in listed} | places
            wanted = wanted | ({"labelled"} if not needed <= set(places) else set())
        found = {role: _find(places[role], role) for role in _PARTS if role in wanted & set(places)}
        if trained:
            roles = Roles({}, trained.classes, trained.shape)
        else:
            require("labelled" in found, "There are no labelled images. Give --data.labelled.")
            roles = self._start(found["labelled"])
        for role, source in found.items():
            if self.group:
                source.groups = groups.groups_of(source.images, source.origin, self.group)
            shape = roles.shape
            if self.target_size and role in ("unlabelled", "test"):
                shape = Shape(*self.target_size, shape.channels)
            if role == "unlabelled":
                roles.sets[role] = as_source(source).load(shape)
            else:
                roles.sets[role] = load_pairs(source, shape, self._legend(source), roles.classes)
            if role == "labelled":
                self._carve(roles, source)
        if not trained:
            roles.resolution = self._resolution(found, roles.shape)
        return roles

    def nearness(self, labelled: ImageSet) -> Store:
        return depth.load(list(labelled.files or ()), *self.roles.shape[:2])

    def _resolution(self, found: dict[Role, Pairs], shape: Shape) -> dict[str, Any]:
        areas = {
            role: [h * w for h, w, _ in as_source(source).shapes()]
            for role, source in found.items()
        }
        typical = areas["unlabelled" if self.target_size and "unlabelled" in areas else "labelled"]
        height, width = self.target_size or shape[:2]
        return {
            "target_size": self.target_size,
            "scale": (height * width / statistics.median(typical)) ** 0.5,
            "largest": max(map(max, areas.values())),
        }

    def _legend(self, source: Pairs) -> Legend:
        legend = source.legend or Legend(read_palette(self.palette) if self.palette else None)
        return replace(legend, ignore=None if source.legend else self.ignore_index)

    def _start(self, labelled: Pairs) -> Roles:
        legend = self._legend(labelled)
        classes = self.classes or legend.classes(mask_values(labelled, legend))
        require(
            1 < len(classes) < IGNORE,
            f"{labelled.origin} has {len(classes)} classes, not 2 to {IGNORE - 1}.",
        )
        if legend.names and (strangers := set(classes) - set(legend.classes({}))):
            known = f"{labelled.origin} has the classes {listing(legend.classes({}), 30)}"
            require(
                labelled.legend and strangers < set(classes), f"{known}, not {listing(classes)}."
            )
        shape = as_source(labelled).working_shape(self.image_size, self.channels, MAX_DEFAULT_SIDE)
        roles = Roles({}, classes, shape)
        if not (self.classes or legend.names):
            roles.notes.append(f"The classes in the labelled masks: {listing(classes, 30)}.")
        return roles

    def _carve(self, roles: Roles, source: Pairs) -> None:
        identity = splits.identity(source.images)
        if self.saved_split:
            rows, _ = splits.from_saved(self.saved_split, identity, source.origin)
        else:
            rows = groups.carve(source.groups or source.images, *self.carving)
        whole = roles.sets["labelled"]
        roles.sets = {role: whole.select(rows[role]) for role in _PARTS if role in rows}
        if "unlabelled" in rows:
            roles.sets["unlabelled"] = roles.sets["unlabelled"].without_targets()
        roles.split = splits.to_saved(rows, roles.classes, identity)


def _class_names(classes: int | list[str] | str | None) -> list[str] | None:
    if isinstance(classes, str):
        if classes.lower() not in CLASS_SETS:
            raise unknown("set of classes", classes, CLASS_SETS)
        return CLASS_SETS[classes.lower()]
    if classes is None:
        return None
    names = list(map(str, range(classes) if isinstance(classes, int) else classes))
    require(len(set(names)) == len(names) > 1, "`classes` needs two or more different names.")
    return names


def _layout(place: object) -> tuple[str, str] | None:
    """The name and the rest of `name:path`."""
    found = re.fullmatch(r"(\w{2,}):(.+)", place) if isinstance(place, str) else None
    if not found or Path(found[0]).exists() or Path(found[1]).exists():
        return None
    return found[1].lower(), found[2]


def _absolute(place: object) -> object:
    if isinstance(place, list):
        return list(map(locations.absolute, place))
    if layout := _layout(place):
        return f"{layout[0]}:{locations.absolute(layout[1])}"
    return locations.absolute(place)


def _find(place: Place, role: Role) -> Pairs:
    with_masks = role != "unlabelled"
    if isinstance(place, list | tuple):
        require(len(place) == 2, f"Give two folders, images and masks, not {place}.")
        images, masks = (Path(folder).expanduser().absolute() for folder in place)
        return pairs.match(images, masks if with_masks else None)
    name, text = _layout(place) or (None, place)
    if name and name not in LAYOUTS:
        raise unknown("layout", name, LAYOUTS)
    root, part = locations.parse(text)
    if isinstance(root, str):
        raise InputError(f"{root} has no masks. It serves ClassificationData.")
    if name is None and manifests.is_manifest(root):
        return pairs.in_manifest(root, part or role, with_masks)
    if name is None:
        return pairs.in_folder(locations.folder_part(root, part, _PARTS[role]), with_masks)
    layout = LAYOUTS[name]
    if not part:
        part = layout.parts[-1] if role == "test" and len(layout.parts) > 1 else _PARTS[role]
        require(
            role != "val" or "test" in layout.parts or part not in layout.parts,
            f"{name}'s val images are its test set. To pick settings on them, say {place}:val.",
        )
    require(
        part in layout.parts or len(layout.parts) > 1,
        f"{name} has training images only, no {part}.",
    )
    return layout.read(root, part, with_masks)
