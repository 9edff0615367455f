"""Pure tensor functions and schedules. Classes are always on dimension 1."""

from shiftlearn.losses.functions import (
    cross_entropy,
    entropy,
    soft_cross_entropy,
    squared_difference,
    weighted_mean,
)
from shiftlearn.losses.schedules import ramp
from shiftlearn.losses.supervised import IGNORE

__all__ = [
    "IGNORE",
    "cross_entropy",
    "entropy",
    "ramp",
    "soft_cross_entropy",
    "squared_difference",
    "weighted_mean",
]
