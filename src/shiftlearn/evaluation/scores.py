"""What scoring a role produces, for any task."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from shiftlearn.data import Role, Samples
from shiftlearn.data.roles import Roles


class Picture(NamedTuple):
    image: Tensor
    """(C, H, W), uint8."""
    caption: str


@dataclass
class Scores:
    metrics: dict[str, float]
    per_class: dict[str, list[float]]
    """One value per class, NaN where it is undefined."""
    confusion: Tensor
    """Counts, with the truth in rows."""
    per_image: Tensor
    """(N, 2, K): each image's hits and chances. Their sums' ratios average to the headline."""
    galleries: dict[str, list[Picture]] = field(default_factory=dict)
    members: dict[str, "Scores"] = field(default_factory=dict)
    """The scores of each further network, such as those that vote."""
    detectors: dict[str, dict[str, float]] = field(default_factory=dict)

    def flat(self, role: str, classes: list[str]) -> dict[str, float]:
        per_class = {
            f"{metric}/{name}": value
            for metric, values in self.per_class.items()
            for name, value in zip(classes, values, strict=True)
            if value == value
        }
        groups = {name: own.metrics for name, own in self.members.items()}
        groups |= {f"ood/{name}": own for name, own in self.detectors.items()}
        members = {f"{name}/{k}": v for name, own in groups.items() for k, v in own.items()}
        return {f"{role}/{k}": v for k, v in (self.metrics | members | per_class).items()}


@dataclass
class Findings:
    notes: list[str] = field(default_factory=list)
    """For the console and the top of the report."""
    metrics: dict[str, float] = field(default_factory=dict)
    galleries: dict[str, list[Picture]] = field(default_factory=dict)
    tables: dict[str, tuple[Sequence[str], Iterable[Iterable[object]]]] = field(
        default_factory=dict
    )
    """Headers and rows, by the name of their file in the run's folder."""


class Scorer(Protocol):
    """Sees each image once, on one of the ranks. `compute` is a collective."""

    def __init__(self, roles: Roles, role: Role) -> None: ...
    def update(self, role: str, samples: Samples, logits: Tensor) -> None: ...
    def compute(self) -> Scores: ...


def confusion_matrix(predicted: Tensor, truth: Tensor, classes: int) -> Tensor:
    cells = truth.flatten().long() * classes + predicted.flatten()
    return torch.bincount(cells, minlength=classes**2).view(classes, classes)
