from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn import ranks
from shiftlearn.data import Batch
from shiftlearn.errors import require_known
from shiftlearn.losses import cross_entropy, one_hot, weighted_mean
from shiftlearn.methods.parts.adversary import output_adversary
from shiftlearn.methods.parts.levels import SourceShares
from shiftlearn.methods.parts.thresholds import cuts, histogram
from shiftlearn.networks.network import resize

GROWTH, CERTAIN = 8, 0.999
"""Regions grow by this many pixels, into those whose class is this probable."""


def grown(kept: Tensor, p: Tensor) -> Tensor:
    confidence, label = p.max(1)
    own = one_hot(label, p.shape[1])
    regions, room = own * kept[:, None], own * (kept | (confidence > CERTAIN))[:, None]
    for _ in range(GROWTH):
        regions = F.max_pool2d(regions, 3, 1, 1) * room
    return regions.sum(1) > 0


class ConfidenceSelfTraining(SourceShares):
    """Self-train where a discriminator takes the prediction for a true mask.

        loss = CE(source) - weight (log D(p_s) + log D(p_t))
               + label_weight mean_T [D(p) > threshold] (1 - share) CE(argmax p, p)

    `share` is the predicted class's among the source's pixels.
    `michieli` grows that mask into certain neighbours of the same class, and weights it by D.
    `spadotto` instead keeps each class's top quarter by D in the batch, and adds a second
    discriminator, of source from target predictions.

    Biasetton, Michieli, Agresti and Zanuttigh, "Unsupervised Domain Adaptation for Semantic
    Segmentation of Urban Scenes", CVPR Workshops 2019; Michieli et al. 2020; Spadotto et al. 2020.
    Departure: regions grow by at most 8 pixels.

    Args:
        variant: Whose paper to follow.
        weight: The adversarial terms' weight.
        label_weight: The self-training term's weight, after the warm-up.
        threshold: The discriminator's confidence from which a pixel counts.
        discriminator_lr: Adam's peak rate for the discriminators.
        discriminator_width: The channels of their first layer. The papers have 64.
    """

    adversaries: Any

    def __init__(
        self,
        variant: Literal["biasetton", "michieli", "spadotto"] = "biasetton",
        weight: float = 0.01,
        label_weight: float = 0.1,
        threshold: float = 0.2,
        discriminator_lr: float = 0.0001,
        discriminator_width: int = 16,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_known("variant", variant, ("biasetton", "michieli", "spadotto"))
        self.variant, self.threshold = variant, threshold
        self.weight, self.label_weight = weight, label_weight
        self.discriminator_lr, self.discriminator_width = discriminator_lr, discriminator_width

    def build(self) -> None:
        super().build()
        self.adversaries = nn.ModuleList(
            output_adversary(self.classes, self.frame_size, self.discriminator_width)
            for _ in range(1 + (self.variant == "spadotto"))
        )

    def critics(self) -> dict[str, tuple[nn.Module, float]]:
        return super().critics() | {"discriminators": (self.adversaries, self.discriminator_lr)}

    @torch.no_grad()
    def trust(self, p: Tensor, label: Tensor, valid: Tensor) -> Tensor:
        d = resize(-self.adversaries[0].discriminator(p).float(), p.shape[2:])[:, 0].sigmoid()
        if self.variant == "spadotto":
            counts = ranks.mean(histogram(d, label, self.classes, valid).double())
            return d >= cuts(counts, 0.25)[label]
        return (
            d * grown(d > self.threshold, p) if self.variant == "michieli" else d > self.threshold
        )

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        levels, (logits, *_) = self.both(source, target)
        p_s, p_t, valid = levels[0].softmax(1), logits.softmax(1), batch.unlabelled.valid
        truth = one_hot(batch.labelled.labels, self.classes)
        truth = truth + (1 - truth.sum(1, keepdim=True)) * p_s  # Void would give the truth away.
        real, *domain = self.adversaries
        fool = real.fool(p_s) + real.fool(p_t) + sum(own.fool(p_t) for own in domain)
        learn = (real.learn(truth, p_s)[0] + real.learn(truth, p_t)[0]) / 2
        label = p_t.max(1).indices
        weights = self.warm * self.trust(p_t, label, valid) * (1 - self.class_shares[label])
        errors = weighted_mean(weights * cross_entropy(logits, label), valid)
        return {
            "supervised": self.supervised(batch, *levels),
            "adversarial": self.weight * fool,
            "self_taught": self.label_weight * errors,
            "discriminator": learn + sum(own.learn(p_s, p_t)[0] for own in domain),
        }
