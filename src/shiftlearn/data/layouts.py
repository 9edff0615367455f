"""Segmentation data sets in the folders and label ids that their makers ship."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shiftlearn.errors import require
from shiftlearn.files.masks import Legend
from shiftlearn.files.pairs import Pairs, match

# A class, and its ids in Cityscapes and GTA5, in SYNTHIA, and in Mapillary Vistas v1.2.
_STREETS = {
    "road": (7, 3, (13, 24, 41)),
    "sidewalk": (8, 4, (2, 15)),
    "building": (11, 2, (17,)),
    "wall": (12, 21, (6,)),
    "fence": (13, 5, (3,)),
    "pole": (17, 7, (45, 47)),
    "traffic light": (19, 15, (48,)),
    "traffic sign": (20, 9, (50,)),
    "vegetation": (21, 6, (30,)),
    "terrain": (22, 16, (29,)),
    "sky": (23, 1, (27,)),
    "person": (24, 10, (19,)),
    "rider": (25, 17, (20, 21, 22)),
    "car": (26, 8, (55,)),
    "truck": (27, 18, (61,)),
    "bus": (28, 19, (54,)),
    "train": (31, 20, (58,)),
    "motorcycle": (32, 12, (57,)),
    "bicycle": (33, 11, (52,)),
}
_SIXTEEN = [name for name in _STREETS if name not in ("terrain", "truck", "train")]
CLASS_SETS = {
    "cityscapes": list(_STREETS),
    "synthia16": _SIXTEEN,
    "synthia13": [name for name in _SIXTEEN if name not in ("wall", "fence", "pole")],
    "camvid": "sky building pole road pavement tree sign fence car pedestrian bicyclist".split(),
    "voc": (
        "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse "
        "motorbike person pottedplant sheep sofa train tvmonitor"
    ).split(),
}


@dataclass
class Layout:
    find: Callable[[Path, str, bool], Pairs]
    """From the root, the part, and whether masks are needed."""
    legend: Legend
    parts: Sequence[str]
    """Those with masks. The last serves as `test` where there is none of that name."""

    def read(self, root: Path, part: str, with_masks: bool) -> Pairs:
        pairs = self.find(root, part, with_masks)
        pairs.legend = self.legend
        return pairs


def _legend(named: Iterable[tuple[int, str]], ids: int, red_only: bool = False) -> Legend:
    """Every other id below `ids` is ignored."""
    names: dict[int, str | None] = dict(named)
    return Legend(names | {i: None for i in range(ids) if i not in names}, red_only=red_only)


def _folders(images: str, masks: str, **long_names: str) -> Callable[[Path, str, bool], Pairs]:
    def find(root: Path, part: str, with_masks: bool) -> Pairs:
        part = long_names.get(part, part)
        return match(root / images.format(part), root / masks.format(part) if with_masks else None)

    return find


def _cityscapes(root: Path, part: str, with_masks: bool) -> Pairs:
    return match(
        root / "leftImg8bit" / part,
        root / "gtFine" / part if with_masks else None,
        mask_stem=lambda stem: stem.replace("_leftimg8bit", "_gtfine_labelids"),
    )


def _mapillary(root: Path, part: str, with_masks: bool) -> Pairs:
    labels = "{}/v1.2/labels" if any(root.glob("*/v1.2")) else "{}/labels"
    return _folders("{}/images", labels, train="training", val="validation")(root, part, with_masks)


def _voc(root: Path, part: str, with_masks: bool) -> Pairs:
    root = next(root.glob("**/JPEGImages"), root / "JPEGImages").parent
    listed = root / "ImageSets" / "Segmentation" / f"{part}.txt"
    require(listed.is_file(), f"{listed} does not exist.")
    files = [str(root / "JPEGImages" / f"{name}.jpg") for name in listed.read_text().split()]
    pairs = match(root / "JPEGImages", root / "SegmentationClass" if with_masks else None, files)
    pairs.origin = str(listed)
    return pairs


_CITYSCAPES_IDS = [(ids[0], name) for name, ids in _STREETS.items()]
LAYOUTS = {
    "cityscapes": Layout(_cityscapes, _legend(_CITYSCAPES_IDS, 34), ("train", "val")),
    "gta5": Layout(_folders("images", "labels"), _legend(_CITYSCAPES_IDS, 35), ("train",)),
    "synthia": Layout(
        _folders("RGB", "GT/LABELS"),
        _legend(((_STREETS[name][1], name) for name in _SIXTEEN), 23, red_only=True),
        ("train",),
    ),
    "mapillary": Layout(
        _mapillary,
        _legend(((i, name) for name, ids in _STREETS.items() for i in ids[2]), 66),
        ("train", "val"),
    ),
    "voc": Layout(_voc, _legend(enumerate(CLASS_SETS["voc"]), 21), ("train", "val")),
    "ade20k": Layout(
        _folders("images/{}", "annotations/{}", train="training", val="validation"),
        _legend(((i, str(i)) for i in range(1, 151)), 151),
        ("train", "val"),
    ),
    "camvid": Layout(
        _folders("{}", "{}annot"),
        _legend(enumerate(CLASS_SETS["camvid"]), 12),
        ("train", "val", "test"),
    ),
}
