"""The base of the methods that may train a head on a frozen backbone's cached features."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch, Role
from shiftlearn.methods.base import Method
from shiftlearn.networks.features import cached_features
from shiftlearn.training.scoring import Outputs

STEPS, LR, WEIGHT_DECAY = 300, 10.0, 0.001
"""For Nesterov's momentum, on standardised features."""


def zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Probing(Method):
    """If the backbone is frozen, the head takes (f - m) / s and starts at zero.

    m is the labelled images' mean feature, and s their mean distance from it.
    """

    abstract = True
    centre: Tensor
    spread: Tensor

    def build(self) -> None:
        super().build()
        if self.network.frozen:
            zeroed(self.network.head)
            self.register_buffer("centre", torch.zeros(self.network.width))
            self.register_buffer("spread", torch.ones(()))

    def setup(self, stage: str) -> None:
        self._features: dict[Role, Tensor] = {}

    def study_data(self) -> None:
        super().study_data()
        if self.network.frozen:
            features = self.features("labelled")
            self.centre.copy_(features.mean(0))
            self.spread.copy_((features - self.centre).norm(dim=1).mean().clamp(min=1e-6))

    def features(self, role: Any) -> Tensor:
        """In the run's precision for training images, and otherwise as `predict` has them."""
        if role not in self._features:
            bf16 = role in ("labelled", "unlabelled") and self.trainer.precision == "bf16-mixed"
            found = cached_features(self.network, self.data.roles.sets[role], bf16)
            self._features[role] = found.to(self.device)
        return self._features[role]

    def probe(self, head: Any, features: Tensor) -> Tensor:
        """The head's logits. Standardising its weights costs far less than the features."""
        with torch.autocast(self.device.type, enabled=False):
            weight = head.weight.flatten(1) / self.spread
            return F.linear(features, weight, head.bias) - weight @ self.centre

    def classify(self, features: Tensor) -> Tensor:
        return (
            self.probe(self.network.head, features)
            if self.network.frozen
            else super().classify(features)
        )

    def forward(self, images: Tensor) -> Tensor:
        if not self.network.frozen:
            return super().forward(images)
        return self.classify(self.network.with_features(images)[1])

    def predictions(self, images: Tensor) -> dict[str, Tensor]:
        return {"": self(images)} if self.network.frozen else super().predictions(images)

    def test_step(self, batch: Batch) -> Outputs:
        if self.peers or not self.network.frozen:
            return super().test_step(batch)
        streams = batch.streams.items()
        return {role: {"": self.classify(self.features(role)[s.index])} for role, s in streams}
