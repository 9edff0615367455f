"""Feature-density filtering of the pool, before any method trains on it."""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.data.roles import Roles
from shiftlearn.errors import require, require_known
from shiftlearn.networks import BACKBONE, is_built_in
from shiftlearn.networks.features import cached_features, frozen_backbone
from shiftlearn.ood.foreignness import foreign_share, foreignness
from shiftlearn.ood.gaussians import Gaussians

BINS = 15


def histogram_score(labelled: Tensor, pool: Tensor) -> Tensor:
    """-sum over features of the log of the labelled images' histogram density.

    One more bin at each end takes the values outside their range, and each count is raised by 1.
    """
    low, span = labelled.amin(0), (labelled.amax(0) - labelled.amin(0)).clamp(min=1e-12)

    def bins(features: Tensor) -> Tensor:
        places = (features - low) / span
        return ((places * BINS).floor() + 1 - (places == 1).float()).clamp(0, BINS + 1).long()

    counts = labelled.new_ones(BINS + 2, labelled.shape[1])
    counts.scatter_add_(0, bins(labelled), torch.ones_like(labelled))
    surprise = -(counts / counts.sum(0)).log()
    return torch.cat([surprise.gather(0, bins(part)).sum(1) for part in pool.split(4096)])


def mahalanobis_score(labelled: Tensor, pool: Tensor) -> Tensor:
    gaussian = Gaussians(labelled, torch.zeros(len(labelled)))
    return torch.cat([gaussian.distance(part) for part in pool.split(4096)])


SCORES = {"histogram": histogram_score, "mahalanobis": mahalanobis_score}


@dataclass(frozen=True)
class PoolFilter:
    """Drops the pool images of lowest density under the labelled images' features.

    Calderon-Ramirez et al., "Dealing with Distribution Mismatch in Semi-supervised Deep Learning
    for COVID-19 Detection Using Chest X-ray Images", Applied Soft Computing 2022.

    Args:
        drop: The share of the pool to leave out. `auto` is the audit's estimate of the foreign.
        score: `histogram` takes each feature alone, and `mahalanobis` fits one Gaussian.
        network: The frozen backbone, by name.
    """

    drop: float | Literal["auto"] = 0.0
    score: Literal["histogram", "mahalanobis"] = "mahalanobis"
    network: str = BACKBONE

    def __post_init__(self) -> None:
        require(
            self.drop == "auto" or (not isinstance(self.drop, str) and 0 <= self.drop < 1),
            "pool_filter.drop is auto, or a share from 0 to under 1.",
        )
        require_known("pool_filter.score", self.score, SCORES)
        require(
            not self.drop or is_built_in(self.network),
            f"pool_filter.network must be one of ours or a timm name, not {self.network}.",
        )

    def admit(self, roles: Roles, device: torch.device) -> Tensor:
        """One boolean per pool image. At least one is true."""
        require(len(roles.sets["labelled"]) > 1, "pool_filter needs two labelled images or more.")
        backbone = frozen_backbone(self.network, roles.shape).to(device)
        labelled = cached_features(backbone, roles.sets["labelled"])
        pool = cached_features(backbone, roles.sets["unlabelled"])
        share = self.drop
        if share == "auto":
            scores = foreignness(F.normalize(labelled), F.normalize(pool))
            share = foreign_share(*(part.numpy() for part in scores)).estimate
        kept = max(1, round((1 - share) * len(pool)))
        roles.notes.append(f"The filter left out {len(pool) - kept} of {len(pool)} pool images.")
        return SCORES[self.score](labelled, pool).argsort(stable=True).argsort() < kept
