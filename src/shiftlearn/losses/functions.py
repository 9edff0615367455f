"""Loss terms for logits of shape (N, C) or (N, C, H, W)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn import ranks


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """-log p[label], per sample."""
    return F.cross_entropy(logits, labels, reduction="none")


def soft_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """-sum_c target_c log p_c, per sample."""
    return -(targets * logits.log_softmax(1)).sum(1)


def entropy(logits: Tensor) -> Tensor:
    """-sum_c p_c log p_c, per sample."""
    return soft_cross_entropy(logits, logits.softmax(1))


def divergence(logits: Tensor, targets: Tensor) -> Tensor:
    """KL(target || p), per sample."""
    return soft_cross_entropy(logits, targets) + targets.xlogy(targets.clamp(min=1e-30)).sum(1)


def binary_entropy(logits: Tensor) -> Tensor:
    """The entropy of sigmoid(logit), for each logit."""
    return F.softplus(logits) - logits.sigmoid() * logits


def one_hot(labels: Tensor, classes: int) -> Tensor:
    """Floats, all zero for an ignored label. Unlike torch's own, it never waits for the device."""
    return (labels[..., None] == torch.arange(classes, device=labels.device)).float().movedim(-1, 1)


def image_means(maps: Tensor, valid: Tensor) -> Tensor:
    """(N, C): the mean over each image's valid pixels."""
    return (maps * valid[:, None]).sum((2, 3)) / valid.sum((1, 2))[:, None].clamp(min=1)


def to_shares(values: Tensor) -> Tensor:
    """Values of at least 0, scaled to sum to 1 over the last dimension. Zeros stay zeros."""
    return values / values.sum(-1, keepdim=True).clamp(min=1e-20)


def sharpen(p: Tensor, temperature: float) -> Tensor:
    """p^(1 / temperature), normalised."""
    return (p.log() / temperature).softmax(1)


def squared_difference(p: Tensor, q: Tensor) -> Tensor:
    """mean_c (p_c - q_c)^2, per sample."""
    p, q = torch.broadcast_tensors(p, q)
    return F.mse_loss(p, q, reduction="none").mean(1)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """sum(w v) / sum(w), or 0 without weight. Under DDP, sum(w) is the whole batch's."""
    total = ranks.mean(weights.sum(dtype=values.dtype))
    return (weights * values).sum() / total.where(total > 0, 1)
