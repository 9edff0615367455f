from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.losses import one_hot
from shiftlearn.methods.adaptation.adaptsegnet import AdaptSegNet
from shiftlearn.methods.parts.adversary import Adversary
from shiftlearn.methods.parts.clustering import k_means
from shiftlearn.networks.adversarial import PointDiscriminator
from shiftlearn.networks.network import pooled

MASKS, MOST_PATCHES = 500, 20_000
"""How many the clusters are found from."""


class PatchAlignment(AdaptSegNet):
    """Sort patches into the kinds that the source's masks hold, and align those too.

    A patch is described by its class shares on a 2 x 2 grid. k-means sorts the source's, and a head
    H scores each patch of p by cluster. To `AdaptSegNet`'s loss it adds

        cluster_weight CE(H(p_s), cluster) + patch_weight BCE(D(softmax H(p_t)), 0)

    Tsai, Sohn, Schulter and Chandraker, "Domain Adaptation for Structured Output via Discriminative
    Patch Representations", ICCV 2019.

    Args:
        clusters: K.
        patch: A patch's side, in pixels.
        cluster_weight: The weight of the clusters' cross-entropy.
        patch_weight: The weight of the patches' adversarial term.
    """

    centres: Tensor

    def __init__(
        self,
        clusters: int = 50,
        patch: int = 16,
        cluster_weight: float = 0.1,
        patch_weight: float = 0.005,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.clusters, self.patch = clusters, patch
        self.cluster_weight, self.patch_weight = cluster_weight, patch_weight

    def branches(self) -> dict[str, nn.Module]:
        hidden = nn.Conv2d(4 * self.classes, 128, 1)
        return {"patches": nn.Sequential(hidden, nn.ReLU(), nn.Conv2d(128, self.clusters, 1))}

    def build(self) -> None:
        super().build()
        require(2 <= self.patch <= min(self.frame_size), "patch must fit within the images.")
        self.adversaries.append(Adversary(PointDiscriminator(self.clusters, 128)))
        self.register_buffer("centres", torch.zeros(self.clusters, 4 * self.classes))

    def describe(self, p: Tensor) -> Tensor:
        grid = [2 * max(1, side // self.patch) for side in p.shape[2:]]
        return F.pixel_unshuffle(pooled(p, grid), 2)

    def rows(self, masks: Tensor) -> Tensor:
        return self.describe(one_hot(masks, self.classes)).movedim(1, -1).flatten(0, 2)

    def study_data(self) -> None:
        super().study_data()
        parts = self.data.roles.sets["labelled"].sample(MASKS, self.device)
        points = torch.cat([self.rows(mask[None]) for part in parts for mask in part.labels])
        points = points[:: -(-len(points) // MOST_PATCHES)]
        require(
            len(points) >= self.clusters,
            f"The masks have too few patches for {self.clusters} clusters.",
        )
        self.centres.copy_(k_means(points, self.clusters, self.seed)[1])

    def adapt(self, batch: Batch, source: list[Tensor], target: list[Tensor]) -> dict[str, Tensor]:
        head = self.network.branches["patches"]
        own, other = (head(self.describe(x[0].softmax(1))).float() for x in (source, target))
        cluster = torch.cdist(self.rows(batch.labelled.labels), self.centres).argmin(1)
        errors = F.cross_entropy(own.movedim(1, -1).flatten(0, 2), cluster)
        adversary: Any = self.adversaries[-1]
        return super().adapt(batch, source, target) | {
            "clusters": self.cluster_weight * errors,
            "patch_adversarial": self.patch_weight * adversary.fool(other.softmax(1)),
            "patch_discriminator": adversary.learn(own.softmax(1), other.softmax(1))[0],
        }
