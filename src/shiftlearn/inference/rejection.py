"""Answering "unknown" for images that look foreign."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from shiftlearn.data import ClassificationData, Data, Role
from shiftlearn.data.image_set import ImageSet
from shiftlearn.data.locations import Location
from shiftlearn.errors import InputError, require
from shiftlearn.ood import detectors

UNKNOWN = "unknown"


class Judge(NamedTuple):
    score: Callable[[Tensor], tuple[Tensor, Tensor]]
    """From images to logits and foreignness."""
    threshold: float
    """A higher foreignness is `UNKNOWN`."""


def judge(
    method: detectors.Classifier,
    trained_on: Data | None,
    detector: detectors.Detector = "softmax",
    reject: float | None = None,
    labelled: Location | None = None,
    val: Location | None = None,
) -> Judge:
    """The arguments are those of `Method.predict`."""

    def images(role: Role, given: Location | None) -> ImageSet:
        try:
            if given is not None:
                return ClassificationData().read_role(role, given, method.description)
            require(trained_on, "They were read by a class of your own.")
            return trained_on.reference(role, method.description)  # type: ignore[union-attr]
        except InputError as error:
            advice = "" if given else f" Give --data.{role}, or {role}= in Python."
            raise InputError(f"This needs the {role} images. {error}{advice}") from None

    detectors.check(method, [detector])
    require(
        method.description.task == "classification" or (detector == "softmax" and reject is None),
        "Detectors and rejection are for classifiers.",
    )
    require(
        reject is None or 0 < reject < 1,
        f"reject is a share between 0 and 1, such as 0.05, not {reject}.",
    )
    require(
        not reject or UNKNOWN not in map(str.casefold, method.description.classes),
        f'One of the classes is called "{UNKNOWN}", so it could not be told from a rejection.',
    )
    bank = images("labelled", labelled) if detector in detectors.NEED_LABELLED else None
    fitted = detectors.Detectors(method, [detector], bank)

    def score(batch: Tensor) -> tuple[Tensor, Tensor]:
        logits, scores = fitted(batch)
        return logits, scores[detector]

    if not reject:
        own = getattr(method, "unknown_above", math.inf)
        return Judge(score, own if detector == "own" else math.inf)
    known, size = images("val", val), method.description.batch_size()
    batches = (
        part for s in known.sample(len(known), method.device) for part in s.images.split(size)
    )
    return Judge(score, threshold(torch.cat([score(batch)[1] for batch in batches]), reject))


def threshold(known: Tensor, rate: float) -> float:
    """The conformal quantile: a new score like the `known` is higher with probability <= `rate`."""
    above = math.floor(rate * (len(known) + 1) + 1e-9)
    require(
        above,
        f"Rejecting {rate:.3g} of the known images takes {math.ceil(1 / rate) - 1} val images to "
        f"measure, and there are {len(known)}.",
    )
    return float(known.sort(descending=True).values[above - 1])
