"""How a method treats the pool, judged against a truth that the method never sees."""

from typing import NamedTuple

import torch
from torch import Tensor

from shiftlearn.data.roles import FOREIGN


class Opinion(NamedTuple):
    """What a method made of one step's pool images."""

    position: Tensor
    label: Tensor | None
    weight: Tensor
    """From 0 (set aside) to 1 (let in)."""


def tally(opinion: Opinion, truth: Tensor | None) -> dict[str, Tensor]:
    """A numerator and a denominator per diagnostic, to be summed over steps and ranks."""
    weight = opinion.weight.float()
    shares = {"pool/admitted": (weight, torch.ones_like(weight))}
    if truth is not None:
        truth = truth[opinion.position]
        foreign = (truth == FOREIGN).float()
        shares["pool/foreign_admitted"] = weight * foreign, foreign
        shares["pool/pseudo_label_accuracy"] = (
            weight * (opinion.label == truth),
            weight * (1 - foreign),
        )
    return {name: torch.stack(pair).flatten(1).sum(1) for name, pair in shares.items()}
