"""Streams image files through a trained method."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from shiftlearn.data import Description
from shiftlearn.description import Shape
from shiftlearn.errors import require
from shiftlearn.evaluation.segmentation import label_map
from shiftlearn.files import decoding
from shiftlearn.files.inputs import Inputs, list_images
from shiftlearn.files.outputs import Label, Mask
from shiftlearn.files.workers import ahead, decoded
from shiftlearn.inference.crf import refine
from shiftlearn.inference.rejection import UNKNOWN, Judge
from shiftlearn.views import to_float

OnSkip = Callable[[str, str], object]
"""Told the file and the cause."""

LARGE = 4
"""An image with this many times the pixels of the run's largest is read in windows."""


class Trained(Protocol):
    description: Description

    @property
    def device(self) -> torch.device: ...
    def outputs(self, images: Tensor) -> dict[str, Tensor]: ...


def _images(method: Trained, pixels: np.ndarray) -> Tensor:
    """From (N, H, W, C) uint8."""
    return to_float(torch.tensor(pixels).to(method.device).permute(0, 3, 1, 2))


@torch.inference_mode()
def _logits(method: Trained, pixels: np.ndarray) -> Tensor:
    return method.outputs(_images(method, pixels))[""]


def predict_all(
    method: Trained, inputs: Inputs, judge: Judge, scale: float | None, crf: bool
) -> list[Label] | list[Mask]:
    def warn(file: str, cause: str) -> None:
        warnings.warn(f"Skipped {file}: {cause}", stacklevel=1)

    if method.description.task == "segmentation":
        return list(segment(method, list_images(inputs, skip_masks=True), warn, scale, crf))
    require(not crf, "The CRF refines masks, and this is a classifier.")
    return list(classify(method, judge, list_images(inputs), warn))


def classify(
    method: Trained, judge: Judge, files: Sequence[str], on_skip: OnSkip
) -> Iterator[Label]:
    data = method.description
    size = min(data.batch_size(), max(1, len(files) // 8))
    decode = partial(decoding.read, shape=data.shape)
    blocks = decoded(
        files, decode, data.shape, size, light=True, overlap=method.device.type != "cpu"
    )
    for names, rows, failures in blocks:
        logits, scores = judge.score(_images(method, rows))
        columns = (column.tolist() for column in (*logits.softmax(1).max(1), scores))
        for at, (file, confidence, label, score) in enumerate(zip(names, *columns, strict=True)):
            if at in failures:
                on_skip(file, failures[at])
            else:
                name = UNKNOWN if score > judge.threshold else data.classes[label]
                yield Label(file, name, confidence, score)


def segment(
    method: Trained,
    files: Sequence[str],
    on_skip: OnSkip,
    scale: float | None = None,
    crf: bool = False,
) -> Iterator[Mask]:
    """Images are resized as `test` resizes them. Large ones, or all if `scale` is given, are
    resized by the scale of training and read in windows of the working size."""
    data = method.description
    window = data.target_size or (data.height, data.width)

    def decode(file: str) -> tuple[str, Shape, np.ndarray] | None:
        try:
            with decoding.open_image(file) as image:
                own, size = decoding.shape_of(image), list(window)
                if scale or own.height * own.width > LARGE * data.largest > 0:
                    size = [max(2, round(side * (scale or data.scale))) for side in own[:2]]
                return file, own, decoding.pixels(image, Shape(size[0], size[1], data.channels))
        except decoding.UNREADABLE as error:
            on_skip(file, str(error))
            return None

    def logits(pixels: np.ndarray) -> Tensor:
        found = _logits(method, pixels[None])[0]
        if not crf:
            return found
        return torch.from_numpy(refine(found.permute(1, 2, 0).cpu().numpy(), pixels)).permute(
            2, 0, 1
        )

    for file, own, pixels in filter(None, ahead(decode, files)):
        if pixels.shape[:2] == tuple(window):
            mask = label_map(logits(pixels), own[:2]).byte().cpu().numpy()
        else:
            labels = Image.fromarray(_in_windows(logits, pixels, window))
            mask = np.array(labels.resize((own.width, own.height), Image.Resampling.NEAREST))
        yield Mask(file, mask)


def _spans(length: int, window: int) -> list[tuple[slice, slice]]:
    """Windows that overlap by a quarter or more, each with the middle part that it decides."""
    window = min(window, length)
    count = 1 + int(np.ceil((length - window) / (0.75 * window)))
    starts = np.linspace(0, length - window, count).round().astype(int)
    cuts = [0, *((starts[1:] + starts[:-1] + window) // 2), length]
    return [(slice(at, at + window), slice(cuts[i], cuts[i + 1])) for i, at in enumerate(starts)]


def _in_windows(
    logits: Callable[[np.ndarray], Tensor], pixels: np.ndarray, window: Sequence[int]
) -> np.ndarray:
    """Only labels are stitched, so memory does not grow with the classes."""
    labels = np.empty(pixels.shape[:2], np.uint8)
    for (rows, y), (columns, x) in product(*map(_spans, labels.shape, window)):
        found = logits(pixels[rows, columns]).max(0).indices.cpu().numpy()
        found = found[y.start - rows.start :, x.start - columns.start :]
        labels[y, x] = found[: y.stop - y.start, : x.stop - x.start]
    return labels
