"""`Auto` as a segmenter: `DACS` on source images with the pool's tone curves."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from shiftlearn.data import Batch, Role
from shiftlearn.evaluation.scores import Findings, Scores
from shiftlearn.methods.auto.verdict import sign_test
from shiftlearn.methods.parts.modes import stored
from shiftlearn.methods.parts.self_training import SelfTraining
from shiftlearn.methods.parts.translation import match_histograms
from shiftlearn.networks import Network

if TYPE_CHECKING:
    from shiftlearn.methods.auto.auto import Auto


def losses(method: "Auto", batch: Batch, twin: Network) -> dict[str, Tensor]:
    view = method.weak(batch.labelled)
    source = match_histograms(view, method.weak(batch.unlabelled))
    terms = {
        "supervised": method.supervised(batch, *method.levels(source)),
        "labels_alone": method.supervised(batch, *twin.levels(view)),
    }
    with stored(method.network):
        mix = SelfTraining("mix", method.weight)
        return terms | (mix.online(method, batch, source) if method.warm else {})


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
