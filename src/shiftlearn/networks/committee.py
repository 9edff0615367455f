"""Several networks that vote."""

import math

import torch
from torch import Tensor, nn

from shiftlearn.networks.network import Network


def vote(logits: list[Tensor]) -> Tensor:
    """The logarithm of the mean of the probabilities."""
    return torch.stack(logits).log_softmax(2).logsumexp(0) - math.log(len(logits))


class Committee(Network):
    def __init__(self, members: list[Network]) -> None:
        super().__init__(members[0].normalise, nn.ModuleList(members))
        for member in members:
            member.normalise = self.normalise

    @property
    def members(self) -> list[Network]:
        return list(self.body)  # type: ignore[call-overload]

    def levels(self, images: Tensor) -> list[Tensor]:
        return [vote([member(images) for member in self.members])]

    def output_keys(self) -> set[str]:
        return {
            f"body.{k}.{key}" for k, own in enumerate(self.members) for key in own.output_keys()
        }

    def freeze_backbone(self) -> None:
        for member in self.members:
            member.freeze_backbone()

    def backbone_parameters(self) -> list[nn.Parameter]:
        return [p for member in self.members for p in member.backbone_parameters()]
