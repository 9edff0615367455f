from typing import Any

import torch
from torch import Tensor, nn

from shiftlearn.data import Batch, Draw
from shiftlearn.methods.base import Method
from shiftlearn.networks import BACKBONE
from shiftlearn.networks.features import cached_features
from shiftlearn.training.optimizers import OptimizerName
from shiftlearn.training.scoring import Outputs

BATCH_FACTOR = 8


class LinearProbe(Method):
    """Logistic regression on a frozen backbone's features: the baseline to try first.

        loss = CE(y, softmax(W (f - m) / s + b))

    m is the labelled images' mean feature, and s their mean distance from it. The images are not
    augmented, so each one's features are computed once and cached. A step takes eight times the
    data's `batch_size`.

    Alain and Bengio, "Understanding Intermediate Layers Using Linear Classifier Probes", 2016.
    """

    default_steps = 300
    centre: Tensor
    spread: Tensor

    def __init__(
        self,
        network: str | nn.Module | None = BACKBONE,
        optimizer: OptimizerName = "nesterov",
        lr: float = 10.0,
        weight_decay: float = 0.001,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            network=network,
            optimizer=optimizer,
            lr=lr,
            weight_decay=weight_decay,
            backbone_rate=0.0,
            ema_decay=None,
            **kwargs,
        )

    def streams(self, batch_size: int) -> dict[str, Draw]:
        return {"labelled": Draw("labelled", BATCH_FACTOR * batch_size)}

    def build(self) -> None:
        super().build()
        for parameter in self.network.head.parameters():
            nn.init.zeros_(parameter)
        self.register_buffer("centre", torch.zeros(self.network.width))
        self.register_buffer("spread", torch.ones(()))

    def setup(self, stage: str) -> None:
        self._features: dict[str, Tensor] = {}

    def features(self, role: Any) -> Tensor:
        if role not in self._features:
            found = cached_features(self.network, self.data.roles.sets[role])
            self._features[role] = found.to(self.device)
        return self._features[role]

    def study_data(self) -> None:
        super().study_data()
        features = self.features("labelled")
        self.centre.copy_(features.mean(0))
        self.spread.copy_((features - self.centre).norm(dim=1).mean().clamp(min=1e-6))

    def classify(self, features: Tensor) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            return self.network.head((features - self.centre) / self.spread)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.classify(self.features("labelled")[batch.labelled.index])
        return {"supervised": self.supervised(batch, logits)}

    def forward(self, images: Tensor) -> Tensor:
        return self.classify(self.network.with_features(images)[1])

    def predictions(self, images: Tensor) -> dict[str, Tensor]:
        return {"": self(images)}

    def test_step(self, batch: Batch) -> Outputs:
        if self.peers:
            return super().test_step(batch)
        streams = batch.streams.items()
        return {role: {"": self.classify(self.features(role)[s.index])} for role, s in streams}
