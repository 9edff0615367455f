from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.losses import one_hot, soft_cross_entropy, to_shares, weighted_mean
from shiftlearn.methods.parts.average import frozen_copy
from shiftlearn.methods.parts.clustering import superpixels
from shiftlearn.methods.parts.levels import ThreeLevels
from shiftlearn.methods.parts.modes import evaluating
from shiftlearn.methods.parts.selection import top_share
from shiftlearn.networks.network import pooled


def means(members: Tensor, maps: Tensor) -> Tensor:
    """(N, K, D): the mean of (N, D, h, w) maps over each of the (N, K, H, W) regions."""
    size = [min(sides) for sides in zip(members.shape[2:], maps.shape[2:], strict=True)]
    members, maps = (pooled(x.float(), size).flatten(2) for x in (members, maps))
    return (to_shares(members) @ maps.mT).float()


class CurriculumDA(ThreeLevels):
    """First solve two easier tasks on the target, and then make the network agree with them.

    Logistic regression estimates each image's class shares, and a linear SVM each superpixel's
    class. The superpixels that it is surest of are landmarks. After the warm-up,

        loss = CE(source) + weight (CE(shares, the image's mean p) + CE(class, a landmark's mean p))

    Zhang, David and Gong, "Curriculum Domain Adaptation for Semantic Segmentation of Urban Scenes",
    ICCV 2017.
    Departures: both estimators read the untrained encoder's features, which should be pretrained,
    and learn from the source's batches during the run.

    Args:
        weight: The weight of both target terms.
        side: The superpixels along each side of an image.
        landmarks: The share of them that is trusted.
    """

    def __init__(
        self, weight: float = 0.02, side: int = 6, landmarks: float = 0.3, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.side, self.landmarks = weight, side, landmarks

    def build(self) -> None:
        super().build()
        self.initial, width = frozen_copy(self.network), sum(self.network.widths)
        self.estimators = nn.ModuleList(nn.Linear(width, self.classes) for _ in range(2))

    def critics(self) -> dict[str, tuple[nn.Module, float]]:
        return super().critics() | {"estimators": (self.estimators, 0.003)}

    def estimate(self, images: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        """Regions, the whole image first and then its superpixels, and their (N, K, C) scores."""
        with torch.no_grad(), evaluating(self.initial):
            parts = superpixels(images, self.side)
            inside = pooled(valid[:, None].float(), parts.shape[2:])
            regions = torch.cat([inside, parts * inside], 1)
            own = [means(regions, maps) for maps in self.initial.encode(images) if maps.shape[1]]
            features = torch.cat([F.layer_norm(x, x.shape[2:]) for x in own], 2)
        whole, each = self.estimators
        return regions, torch.cat([whole(features[:, :1]), each(features[:, 1:])], 1).float()

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        regions, scores = self.estimate(source, batch.labelled.valid)
        truth = to_shares(means(regions, one_hot(batch.labelled.labels, self.classes)))
        share, label = truth[:, 1:].flatten(0, 1).max(1)
        hinge = F.multi_margin_loss(scores[:, 1:].flatten(0, 1), label, reduction="none")
        easy = soft_cross_entropy(scores[:, 0], truth[:, 0]).mean() + weighted_mean(
            hinge, share > 0
        )
        if not self.warm:
            return super().align(batch, source, target) | {"estimators": easy}

        levels, (logits, *_) = self.both(source, target)
        with torch.no_grad():
            regions, scores = self.estimate(target, batch.unlabelled.valid)
        log_p = means(regions, logits.softmax(1)).clamp(min=1e-8).log()
        margin, label = scores[:, 1:].flatten(0, 1).max(1)
        filled = regions[:, 1:].flatten(0, 1).sum((1, 2)) > 0
        kept = filled & top_share(margin.where(filled, -torch.inf), self.landmarks)
        errors = F.nll_loss(log_p[:, 1:].flatten(0, 1), label, reduction="none")
        return {
            "supervised": self.supervised(batch, *levels),
            "estimators": easy,
            "image": -self.weight * (scores[:, 0].softmax(1) * log_p[:, 0]).sum(1).mean(),
            "landmarks": self.weight * weighted_mean(errors, kept),
        }
