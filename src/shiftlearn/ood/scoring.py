"""How well each detector tells the test images from the foreign ones."""

import torch
from torch import Tensor
from tqdm import tqdm

from shiftlearn import ranks
from shiftlearn.data import Data, Samples
from shiftlearn.errors import InputError
from shiftlearn.evaluation.classification import separation
from shiftlearn.ood.detectors import NEED_LABELLED, Classifier, Detector, Detectors, available


def score_detectors(
    method: Classifier, data: Data, names: list[Detector] | None
) -> dict[str, dict[str, float]]:
    """Each detector's metrics. With no `names`, those of every one that can run."""
    chosen, labelled = available(method) if names is None else names, None
    if NEED_LABELLED & set(chosen):
        try:
            labelled = data.reference("labelled", method.description)
        except InputError as error:
            if names:
                raise
            chosen = [name for name in chosen if name not in NEED_LABELLED]
            data.roles.notes.append(
                f"Mahalanobis and kNN were left out, for want of the labelled images: {error}"
            )
    if not chosen:
        return {}
    detectors = Detectors(method, chosen, labelled)
    total = sum(len(data.roles.sets[role]) for role in ("test", "ood")) // ranks.count()
    with tqdm(
        total=total, desc="Detectors", unit="image", delay=2, disable=ranks.rank() > 0
    ) as bar:

        def scores(samples: Samples) -> Tensor:
            bar.update(len(samples))
            return torch.stack(list(detectors(samples.images)[1].values()), 1)

        known, foreign = (data.map(role, scores).cpu() for role in ("test", "ood"))
    return {name: separation(known[:, k], foreign[:, k]) for k, name in enumerate(chosen)}
