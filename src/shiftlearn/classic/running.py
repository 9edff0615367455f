"""Runs an algorithm over files."""

import json
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

from shiftlearn.classic import scores
from shiftlearn.classic.algorithm import Algorithm, Kind, named
from shiftlearn.classic.cosegmentation import CoSegmentation
from shiftlearn.classic.seeds import UNMARKED, from_box, from_scribbles, read_scribbles
from shiftlearn.errors import InputError, require
from shiftlearn.files import decoding, outputs, pairs
from shiftlearn.files.inputs import Inputs, as_paths, list_images
from shiftlearn.files.masks import check_proportions, show, shrink
from shiftlearn.files.outputs import Mask
from shiftlearn.files.tables import write_table
from shiftlearn.files.workers import ahead

MOST_IN_A_GROUP = 5000
PROCESSES_FROM = 24
"""For fewer images, starting processes takes longer than it saves, and threads do the work."""


@dataclass
class Segmented:
    masks: list[Mask] = field(default_factory=list)
    """Empty if they were written to a folder."""
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    """By file, if true masks were given."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The cause, by file."""
    count: int = 0

    def add(self, other: "Segmented") -> None:
        self.masks += other.masks
        self.scores |= other.scores
        self.skipped |= other.skipped
        self.count += other.count

    @property
    def metrics(self) -> dict[str, float]:
        """The mean of each score over the images."""
        rows = list(self.scores.values())
        return {name: float(np.mean([row[name] for row in rows])) for name in (rows or [{}])[0]}


def segment(
    algorithm: Algorithm | str,
    inputs: Inputs,
    output: str | Path | None = None,
    seeds: str | Path | None = None,
    box: Sequence[float] | None = None,
    truth: str | Path | None = None,
    overwrite: bool = False,
) -> Segmented:
    """Segment images without any training. Unreadable ones are skipped, with a warning.

    Args:
        algorithm: One from `shiftlearn.classic`, or its name.
        inputs: Folders, image files or manifests. For co-segmentation, each folder is a group.
        output: A folder for masks, overlays and scores. Without one, the masks are returned.
        seeds: A scribble image, or a folder with one named after each image.
        box: [left, top, right, bottom] around the object, in pixels or in shares of the sides.
        truth: A true mask, or a folder with one named after each image.
        overwrite: Whether `output` may hold earlier results.
    """
    algorithm = named(algorithm)() if isinstance(algorithm, str) else algorithm
    files = list_images(inputs, skip_masks=True)
    scribbles, truths = _paired(files, seeds, "scribble image"), _paired(files, truth, "true mask")
    strokes = _check_seeds(algorithm, scribbles, box)
    for _ in ahead(lambda file: _truth(file, truths[file]), truths):
        pass  # A bad one is found before the work, not after it.
    folder = as_paths(output)[0] if output else None
    if folder:
        require(not folder.is_file(), f"--output must be a folder, and {folder} is not.")
        read: list[str | Path] = [*as_paths(inputs), *files, *scribbles.values(), *truths.values()]
        outputs.claim(folder, read, overwrite)

    kind = "objects" if scribbles or box else algorithm.kind
    names = outputs.mask_names(files) if folder else {}
    jobs = [_Job(f, scribbles.get(f), truths.get(f), kind, folder, names.get(f)) for f in files]
    if isinstance(algorithm, CoSegmentation):
        results = _by_group(algorithm, jobs)
    else:
        way = "processes" if len(files) >= PROCESSES_FROM else "threads"
        parallel = Parallel(min(cpu_count(), len(files)), prefer=way, return_as="generator")
        results = parallel(delayed(_one)(algorithm, job, strokes, box) for job in jobs)
    done = Segmented()
    for result in tqdm(results, total=len(files), unit="image", delay=1):
        done.add(result)
    if folder and done.count:
        _write_tables(done, _classes(kind, strokes), folder)
    causes = [f"{file}: {cause}" for file, cause in done.skipped.items()]
    require(done.count, "No image could be segmented:\n  " + "\n  ".join(causes[:10]))
    for cause in causes:
        warnings.warn(f"Skipped {cause}", stacklevel=2)
    return done


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except decoding.UNREADABLE as error:
        raise InputError(f"Cannot use {file}: {error}.") from None


def _paired(files: list[str], given: str | Path | None, kind: str) -> dict[str, str]:
    if given is None:
        return {}
    [path] = as_paths(given)
    if path.is_file():
        require(len(files) == 1, f"{path} is one {kind}, for {len(files)} images. Give a folder.")
        return {files[0]: str(path)}
    root = Path(os.path.commonpath([Path(file).parent for file in files]))
    return dict(zip(files, pairs.match(root, path, files, kind=kind).masks, strict=True))


def _size(file: str) -> tuple[int, int] | None:
    try:
        with decoding.open_image(file) as image:
            return decoding.shape_of(image)[:2]
    except decoding.UNREADABLE:
        return None  # It will be skipped.


def _truth(file: str, truth: str) -> np.ndarray | None:
    with _naming(truth):
        return scores.read_truth(truth, *size) if (size := _size(file)) else None


def _check_seeds(algorithm: Algorithm, scribbles: dict[str, str], box: Any) -> list[int]:
    """The values of the strokes in all the scribbles, sorted."""
    name, seeded = type(algorithm).__name__, bool(scribbles) or box is not None
    require(not scribbles or box is None, "Give --seeds or --box, not both.")
    require(seeded or algorithm.seeds != "required", f"{name} needs --seeds or --box.")
    require(not seeded or algorithm.seeds != "never", f"{name} takes no seeds and no box.")
    require(
        box is None or (len(box) == 4 and 0 <= box[0] < box[2] and 0 <= box[1] < box[3]),
        f"A box is left, top, right and bottom, not {box}.",
    )
    strokes: set[int] = set()
    for file, scribble in scribbles.items():
        with _naming(scribble):
            values = read_scribbles(scribble)
            check_proportions(values, *_size(file) or values.shape)
        strokes |= set(np.unique(values[values != UNMARKED]).tolist())
    require(
        len(strokes) <= algorithm.most_classes,
        f"The scribbles have {len(strokes)} colours, and {name} takes {algorithm.most_classes}.",
    )
    return sorted(strokes)


class _Job(NamedTuple):
    file: str
    scribble: str | None
    truth: str | None
    kind: Kind
    folder: Path | None
    name: str | None

    def skip(self, cause: object) -> Segmented:
        return Segmented(skipped={self.file: str(cause)})

    def finish(self, image: np.ndarray, mask: np.ndarray) -> Segmented:
        """Score and write where the mask was made, so that no masks pile up on their way."""
        done = Segmented(count=1)
        if self.truth and (truth := _truth(self.file, self.truth)) is not None:
            done.scores[self.file] = scores.score(mask, truth, self.kind)
        if self.folder and self.name:
            outputs.write_mask(mask, image, self.folder, self.name)
        else:
            done.masks.append(Mask(self.file, mask))
        return done


def _one(algorithm: Algorithm, job: _Job, strokes: list[int], box: Any) -> Segmented:
    try:
        image = decoding.read(job.file)
    except decoding.UNREADABLE as error:
        return job.skip(error)
    try:
        seeds = None if box is None else from_box(box, *image.shape[:2])
        if job.scribble:
            seeds = from_scribbles(read_scribbles(job.scribble), strokes)
        mask = algorithm(image, seeds)
    except InputError as error:
        return job.skip(error)
    return job.finish(image, mask)


def _by_group(algorithm: CoSegmentation, jobs: list[_Job]) -> Iterator[Segmented]:
    groups: dict[Path, list[_Job]] = {}
    for job in jobs:
        groups.setdefault(Path(job.file).parent, []).append(job)
    for folder, own in groups.items():
        require(
            1 < len(own) <= MOST_IN_A_GROUP,
            f"Co-segmentation needs 2 to {MOST_IN_A_GROUP:,} images of one object in each folder, "
            f"and {folder} gives {len(own)}. For a single image, try GrabCut with a --box.",
        )
    return (result for own in groups.values() for result in _group(algorithm, own))


def _group(algorithm: CoSegmentation, jobs: list[_Job]) -> Iterator[Segmented]:
    small = {}
    for job in jobs:
        try:
            small[job] = algorithm.shrunk(decoding.read(job.file))
        except decoding.UNREADABLE as error:
            yield job.skip(error)
    if len(small) < 2:
        yield from (job.skip("no other image of its group could be read") for job in small)
        return

    def finish(made: tuple[_Job, np.ndarray]) -> Segmented:
        job, mask = made
        image = decoding.read(job.file)
        return job.finish(image, shrink(mask.astype(np.uint8), *image.shape[:2]))

    bar = tqdm(list(small.values()), "Features", unit="image", delay=1, leave=False)
    yield from ahead(finish, zip(small, algorithm.masks(algorithm.group(bar)), strict=True))


def _classes(kind: Kind, strokes: list[int]) -> list[str]:
    if len(strokes) > 1:
        return [f"stroke {show(value)}" for value in strokes]
    return {"edges": ["background", "edge"], "objects": ["background", "foreground"]}.get(kind, [])


def _write_tables(done: Segmented, classes: list[str], folder: Path) -> None:
    if classes:
        outputs.write_legend(classes, folder)
    if done.scores:
        rows = ([file, *(round(v, 4) for v in own.values())] for file, own in done.scores.items())
        write_table(folder / "scores.csv", ["path", *done.metrics], rows)
        (folder / "metrics.json").write_text(json.dumps(done.metrics, indent=2) + "\n")
