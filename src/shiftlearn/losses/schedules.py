"""Factors in [0, 1] as functions of `progress`, the finished share of the run."""

import math
from collections.abc import Callable
from typing import Literal

Schedule = Literal["cosine", "constant", "fixmatch", "gaussian", "linear", "poly", "step", "tenths"]


def ramp(progress: float, length: float) -> float:
    """exp(-5 (1 - progress / length)^2), and 1 from `length` on (Laine and Aila 2017)."""
    return 1.0 if progress >= length else math.exp(-5 * (1 - progress / length) ** 2)


def linear_ramp(progress: float, length: float) -> float:
    return 1.0 if progress >= length else progress / length


def ramp_down(progress: float, length: float = 50 / 300) -> float:
    """exp(-12.5 s^2), as s goes from 0 to 1 over the last `length` of the run."""
    return math.exp(-12.5 * max(0.0, 1 - (1 - progress) / length) ** 2)


def warm_cosine(progress: float, warm_up: float = 0.03) -> float:
    return min(1.0, 0.1 + 0.9 * progress / warm_up) * (1 + math.cos(math.pi * progress)) / 2


SCHEDULES: dict[Schedule, Callable[[float], float]] = {
    "cosine": warm_cosine,
    "constant": lambda progress: 1.0,
    "fixmatch": lambda progress: math.cos(7 * math.pi * progress / 16),
    "gaussian": lambda progress: ramp(progress, 80 / 300) * ramp_down(progress),
    "linear": lambda progress: min(1.0, 3 * (1 - progress)),
    "poly": lambda progress: (1 - progress) ** 0.9,
    "tenths": lambda progress: 0.1 ** (progress // 0.3),
    "step": lambda progress: 1.0 if progress < 0.8 else 0.2,
}
