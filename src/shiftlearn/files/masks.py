"""Mask files, as people have them, to class positions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageOps

from shiftlearn.description import IGNORE
from shiftlearn.errors import InputError, listing, require
from shiftlearn.files import decoding
from shiftlearn.files.tables import read_table

COLOUR = 1 << 48
"""A pixel's value is its id, or this flag with red, green and blue in 16 bits each."""
MAX_VALUES = 256
MOST_ABSENT = 24
"""A few masks may lack this many classes. Wider gaps suggest grey levels or a stray value."""
VOID_NAMES = ("void", "ignore")

Palette = str | Path | Mapping[str, int | str | Sequence[int]]


def pack(rgb: np.ndarray) -> np.ndarray:
    rgb = rgb.astype(np.int64)
    return COLOUR | rgb[..., 0] << 32 | rgb[..., 1] << 16 | rgb[..., 2]


def _unpack(value: int) -> tuple[int, int, int]:
    return value >> 32 & 0xFFFF, value >> 16 & 0xFFFF, value & 0xFFFF


def show(value: int) -> str:
    return str(_unpack(value) if value & COLOUR else value)


@dataclass(frozen=True)
class MaskReader:
    """Reads pixel values, before they are matched with classes."""

    colours: bool = False
    """Whether a palette file's colours count, instead of its indices."""
    red_only: bool = False

    def __call__(self, file: str) -> np.ndarray:
        with decoding.open_image(file) as image:
            if image.format == "PNG" and image.mode in ("RGB", "RGBA"):
                rgb = png_channels(file)
                return rgb[..., 0] if self.red_only else pack(rgb)
            lossy = image.format in ("JPEG", "MPO")
            ImageOps.exif_transpose(image, in_place=True)
            if lossy:
                image = _two_tone(image)
            elif image.mode in ("1", "LA") or _is_black_and_white(image):
                image = image.convert("L")
            if self.colours or len(image.getbands()) > 1:
                return pack(np.asarray(image.convert("RGB")))
            values = np.asarray(image)
            require(values.min() >= 0 and not (values % 1).any(), "its values are not class ids")
            return values.astype(np.int64) if values.dtype.kind == "f" else values


def png_channels(file: str) -> np.ndarray:
    import cv2  # Pillow cuts 16-bit channels to 8 bits without a word.

    pixels = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise InputError("it is damaged")
    return pixels[..., ::-1]


def _is_black_and_white(image: Image.Image) -> bool:
    """In a two-colour palette, an optimiser may have made either colour index 0."""
    return image.mode == "P" and image.getpalette() == [255, 255, 255, 0, 0, 0]


def _two_tone(image: Image.Image) -> Image.Image:
    grey = np.asarray(image.convert("L"))
    between = ((grey > 48) & (grey < 208)).sum()
    require(
        between <= 0.25 * (grey >= 208).sum() and not 0 < grey.max() <= 48,
        "a JPEG mask must be black and white, since compression blurs ids and colours",
    )
    return Image.fromarray((grey > 127).astype(np.uint8) * 255)


def distinct(values: np.ndarray, most: int = MAX_VALUES) -> np.ndarray:
    flat = values.ravel()
    found = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))  # Masks are mostly runs.
    require(len(found) <= most, f"it has {len(found)} values, like a photo and not a mask")
    return found


def check_proportions(mask: np.ndarray, height: int, width: int) -> None:
    """A mask may have another resolution than its image, but not other proportions."""
    require(
        abs(np.log(mask.shape[0] * width / (mask.shape[1] * height))) < 0.05,
        f"it is {mask.shape[1]} x {mask.shape[0]}, and its image {width} x {height}",
    )


def shrink(values: np.ndarray, height: int, width: int) -> np.ndarray:
    """Nearest-neighbour resizing, for any type of value."""
    rows = ((np.arange(height) + 0.5) * values.shape[0] / height).astype(int)
    columns = ((np.arange(width) + 0.5) * values.shape[1] / width).astype(int)
    return values[rows][:, columns]


def translate(values: np.ndarray, table: Mapping[int, int]) -> np.ndarray:
    keys = sorted(table)
    return np.array([table[key] for key in keys], np.uint8)[np.searchsorted(keys, values)]


def as_ids(values: Sequence[int]) -> dict[int, int]:
    """Each value as an id, if the colours among them are all grey or all in one channel.

    One mask alone cannot tell: dark red on black may be id 128, or a colour from a table.
    """
    colours = np.array([_unpack(value) for value in values if value & COLOUR]).reshape(-1, 3)
    plain = (colours == colours[:, :1]).all() or colours.any(0).sum() <= 1
    return {value: max(_unpack(value)) if plain and value & COLOUR else value for value in values}


@dataclass
class Legend:
    """What a source's values mean."""

    names: Mapping[int, str | None] | None = None
    """The class of each id or colour, None to ignore it. Without it, an id is a position."""
    ignore: int | None = None
    red_only: bool = False

    @property
    def reader(self) -> MaskReader:
        return MaskReader(any(value & COLOUR for value in self.names or ()), self.red_only)

    def _is_binary(self, ids: set[int]) -> bool:
        """Black and one other value, such as 255 or a colour, which is then the foreground."""
        return len(ids - {0, COLOUR}) == 1 and self.ignore not in ids

    def classes(self, found: Mapping[int, str]) -> list[str]:
        """The classes, where the user named none. `found` has a file for each value."""
        if self.names:
            return list(dict.fromkeys(name for name in self.names.values() if name))
        files = {value: found[raw] for raw, value in as_ids(list(found)).items()}
        if self._is_binary(set(files)):
            return ["background", "foreground"]
        ids = sorted(set(files) - {IGNORE if self.ignore is None else self.ignore})
        if ids and ids[-1] >= min(IGNORE, len(ids) + MOST_ABSENT):
            raise InputError(
                f"The masks hold {listing(list(map(show, ids)))}, which do not count up from 0: "
                f"{files[ids[-1]]} has {show(ids[-1])}. Give --data.palette to name the values, "
                "--data.classes to count them, or --data.ignore_index to skip one."
            )
        return [str(value) for value in range(max(ids, default=0) + 1)]

    def table(self, found: Mapping[int, str], classes: list[str]) -> dict[int, int]:
        """The position in `classes` of each value found."""
        ids = {raw: raw for raw in found} if self.reader.colours else as_ids(list(found))
        meaning = {IGNORE if self.ignore is None else self.ignore: IGNORE}
        if self.names:
            places = {name: position for position, name in enumerate(classes)}
            require(
                set(places) & set(self.names.values()),
                f"The masks of {next(iter(found.values()))} have none of {listing(classes)}.",
            )
            named = {value: places.get(name or "", IGNORE) for value, name in self.names.items()}
            meaning = meaning | named if self.ignore is None else named | meaning
        elif len(classes) == 2 and self._is_binary(set(ids.values())):
            meaning = {value: int(value not in (0, COLOUR)) for value in ids.values()}
        else:
            meaning = {position: position for position in range(len(classes))} | meaning
        strays = [f"\n  {found[raw]} has {show(v)}" for raw, v in ids.items() if v not in meaning]
        require(
            not strays,
            f"Masks hold values outside the {len(classes)} classes:{''.join(strays[:10])}\n"
            "Correct the files, or give --data.classes, --data.palette or --data.ignore_index.",
        )
        return {raw: meaning[value] for raw, value in ids.items()}


def read_palette(palette: Palette) -> dict[int, str | None]:
    """From a mapping of names to ids or colours, or a CSV with the columns name, r, g and b."""
    entries: list[tuple[str, str, object]]
    if isinstance(palette, Mapping):
        entries = [(f"palette, '{name}'", str(name), value) for name, value in palette.items()]
    else:
        columns = {channel[0]: (channel[0], channel) for channel in ("red", "green", "blue")}
        columns["name"] = ("name", "classname", "class", "label")  # type: ignore[assignment]
        rows = read_table(Path(palette).expanduser(), columns, ("name", "r", "g", "b"))
        entries = [
            (f"{palette}, line {n}", row["name"], [row[c] for c in "rgb"]) for n, row in rows
        ]
    names: dict[int, str | None] = {}
    for where, name, given in entries:
        value = _value(where, given)
        require(name, f"{where}: the class has no name.")
        require(value not in names, f"{where}: {show(value)} already stands for another class.")
        names[value] = None if name.casefold() in VOID_NAMES else name
    require(names, f"The palette {palette} is empty.")
    require(
        len({value & COLOUR for value in names}) == 1, "A palette has ids or colours, not both."
    )
    return names


def _value(where: str, given: object) -> int:
    if isinstance(given, int):
        return given
    try:
        rgb = np.array(ImageColor.getrgb(given) if isinstance(given, str) else given, float)
    except (ValueError, TypeError):
        rgb = np.empty(0)
    require(
        rgb.shape == (3,) and np.isin(rgb, range(256)).all(),
        f"{where}: {given} is not an id, or a colour of three whole numbers from 0 to 255.",
    )
    return int(pack(rgb))
