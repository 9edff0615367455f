"""From features to a label for each pool image that belongs, and none for the others."""

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.losses import to_shares
from shiftlearn.ood.foreignness import nearest
from shiftlearn.ood.graph import Graph

NEIGHBOURS = 10
SHARPNESS = 6
LEAST_COVERAGE = 0.7
"""Pools that hold the classes measure about 1, and pools of look-alikes about 0.5."""
HALF_SAY = 50
"""The pool images with which a class's pool labels get half of their full say."""


class PoolLabeller:
    """Holds the graph of the labelled and pool images' features, for any subset of the labels."""

    def __init__(self, labelled: Tensor, pool: Tensor) -> None:
        self.labelled, self.pool = F.normalize(labelled), F.normalize(pool)
        self.graph = Graph(torch.cat([self.labelled, self.pool]), NEIGHBOURS)
        self.around = F.embedding_bag(nearest(self.labelled, self.pool, NEIGHBOURS)[1], self.pool)

    def __call__(self, labels: Tensor) -> Tensor:
        """A distribution per pool image, or all zeros if the pool lacks the classes.

        Args:
            labels: One-hot rows, or zeros for an image whose label is withheld.
        """
        seeds = F.pad(labels, (0, 0, 0, len(self.pool)))
        spread = self.graph.spread(seeds, reach=0.9, steps=30)[len(labels) :]
        return to_shares(spread**SHARPNESS) * (self.coverage(labels) >= LEAST_COVERAGE)

    def coverage(self, labels: Tensor) -> Tensor:
        """How far a labelled image's pool neighbours lean to its class, over how far it does.

        A class's direction is the mean of its other images less the mean of the other classes'.
        One standard error is taken off, so that features which barely tell the classes apart do not
        pass by chance. With no second image in any class, nothing can be measured, and it is 1.
        """
        sums, counts = labels.T @ self.labelled, labels.sum(0)[:, None]
        own, mates = labels @ sums - self.labelled, labels @ counts - 1
        others = (sums.sum(0) - labels @ sums) / (counts.sum() - labels @ counts).clamp(min=1)
        direction = (own / mates.clamp(min=1) - others) * (mates > 0)
        lean, near = (self.labelled * direction).sum(1), (self.around * direction).sum(1)
        error = (near - lean * near.sum() / lean.sum()).norm()
        bound = ((near.sum() - error) / lean.sum()).where(lean.sum() > 0, 0)
        return bound.where((mates > 0).any(), 1)

    def belongs(self, labels: Tensor) -> Tensor:
        """Which pool images, with their neighbours, are more like a class than strangers to it are.

        The bar lies midway between how like a labelled image is to its nearest wrong class and to
        the average one.
        """
        counts = labels.sum(0)
        means = labels.T @ self.labelled / counts.clamp(min=1)[:, None]
        likeness = (torch.cat([self.labelled, self.pool]) @ means.T).where(counts > 0, -1)
        own, known = likeness[: len(labels)], labels.sum(1)
        wrong = (labels == 0) & (counts > 0)
        nearest_wrong = own.where(wrong, -1).amax(1)
        average_wrong = (own * wrong).sum(1) / wrong.sum(1).clamp(min=1)
        bar = (nearest_wrong + average_wrong) @ known / (2 * known.sum())
        return self.graph.smooth(likeness, reach=0.5, steps=6)[len(labels) :].amax(1) > bar


def say(targets: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each pool image's weight, and the part of each class's weight that these take.

    A class weighs as much as it does among the labels, however many pool images it has.
    """
    confidence = targets.amax(1)
    mass = confidence @ targets
    part = 0.8 * mass / (mass + HALF_SAY)
    return confidence * (targets @ (to_shares(labels.sum(0)) * part / mass.clamp(min=1e-9))), part
