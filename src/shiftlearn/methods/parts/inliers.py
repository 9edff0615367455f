"""Heads that say whether an image is an inlier of a given class."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

EMBEDDING = 128


def one_vs_all_loss(inlier: Tensor, own: Tensor) -> Tensor:
    """-log o_y - min_{k != y} log(1 - o_k) per image (Saito and Saenko 2021).

    o is sigmoid(inlier), and `own` holds the labels one-hot.
    """
    return (own * F.softplus(-inlier)).sum(1) + ((1 - own) * F.softplus(inlier)).amax(1)


def of_top_class(inlier: Tensor, logits: Tensor) -> Tensor:
    """Each image's inlier logit for the class that it is predicted to be."""
    return inlier.gather(1, logits.argmax(1, keepdim=True))[:, 0]


class Matcher(nn.Module):
    """The logit that an image's features and a label go together."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(classes, EMBEDDING)
        hidden = nn.Linear(width + EMBEDDING, EMBEDDING)
        self.judge = nn.Sequential(hidden, nn.ReLU(), nn.Linear(EMBEDDING, 1))

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return self.judge(torch.cat([features, self.embedding(labels)], 1))[:, 0].to(features.dtype)
