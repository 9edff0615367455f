"""Pure tensor functions and schedules. Classes are always on dimension 1."""

from shiftlearn.description import IGNORE
from shiftlearn.losses.functions import (
    binary_entropy,
    cross_entropy,
    divergence,
    entropy,
    image_means,
    one_hot,
    sharpen,
    soft_cross_entropy,
    squared_difference,
    to_shares,
    weighted_mean,
)
from shiftlearn.losses.schedules import linear_ramp, ramp

__all__ = [
    "IGNORE",
    "binary_entropy",
    "cross_entropy",
    "divergence",
    "entropy",
    "image_means",
    "linear_ramp",
    "one_hot",
    "ramp",
    "sharpen",
    "soft_cross_entropy",
    "squared_difference",
    "to_shares",
    "weighted_mean",
]
