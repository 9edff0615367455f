"""Heads that say whether an image is an inlier of a given class."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.losses import one_hot

EMBEDDING = 128


def one_vs_all_loss(inlier: Tensor, labels: Tensor) -> Tensor:
    """-log o_y - min_{k != y} log(1 - o_k), with o = sigmoid(inlier) (Saito and Saenko 2021)."""
    own = one_hot(labels, inlier.shape[1])
    return ((own * F.softplus(-inlier)).sum(1) + ((1 - own) * F.softplus(inlier)).amax(1)).mean()


class Matcher(nn.Module):
    """The logit that an image's features and a label go together."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(classes, EMBEDDING)
        hidden = nn.Linear(width + EMBEDDING, EMBEDDING)
        self.judge = nn.Sequential(hidden, nn.ReLU(), nn.Linear(EMBEDDING, 1))

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return self.judge(torch.cat([features, self.embedding(labels)], 1))[:, 0].to(features.dtype)
