"""`Auto` as a segmenter: labelled images in the pool's tones, and `VAT`'s term on the pool."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from shiftlearn.data import Batch, Role
from shiftlearn.evaluation.scores import Findings, Scores
from shiftlearn.losses import ramp, weighted_mean
from shiftlearn.methods.auto.verdict import sign_test
from shiftlearn.methods.parts.modes import untracked
from shiftlearn.methods.parts.translation import match_histograms
from shiftlearn.methods.parts.virtual_adversary import virtual_adversarial
from shiftlearn.networks import Network

if TYPE_CHECKING:
    from shiftlearn.methods.auto.auto import Auto

RADIUS, RAMP = 0.15, 0.5


def losses(method: "Auto", batch: Batch, twin: Network) -> dict[str, Tensor]:
    view, target = method.weak(batch.labelled), method.weak(batch.unlabelled)
    source = match_histograms(view, target)
    terms = {
        "supervised": method.supervised(batch, *method.levels(source)),
        "labels_alone": method.supervised(batch, *twin.levels(view)),
    }
    with untracked(method.network):  # The pool's statistics would carry its mix of classes.
        change = virtual_adversarial(method, target, RADIUS)[1]
    weight = method.weight * ramp(method.progress, RAMP)
    return terms | {"adversarial": weight * weighted_mean(change, batch.unlabelled.valid)}


def findings(method: "Auto", scores: dict[Role, Scores]) -> Findings:
    if not scores:
        return Findings(
            ["Whether the pool helped is unknown: that takes test images, or `compare`."]
        )
    role, score = next(iter(scores.items()))
    both, images = (score, score.members["labels_alone"]), method.data.roles.sets[role]
    units, unit = np.unique(images.units(), return_inverse=True)
    counts = torch.stack([own.per_image for own in both], 1)
    counts = counts.new_zeros(len(units), *counts.shape[1:]).index_add_(
        0, torch.tensor(unit), counts
    )
    hits, chances = counts.unbind(2)
    pooled, alone = (own.metrics["miou"] for own in both)
    answer = sign_test((hits / chances).nanmean(2).T, "groups" if images.groups else "images")
    means = f"{pooled:.1%} mIoU with the pool, and {alone:.1%} from the labels alone"
    return Findings([f"On {len(images)} {role} images: {means}. {answer}"])
