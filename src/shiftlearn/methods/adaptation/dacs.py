from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch, Draw
from shiftlearn.errors import require, require_known
from shiftlearn.losses import one_hot, weighted_mean
from shiftlearn.methods.parts.average import frozen_copy
from shiftlearn.methods.parts.levels import ThreeLevels
from shiftlearn.methods.parts.modes import evaluating
from shiftlearn.methods.parts.self_training import SelfTraining
from shiftlearn.networks.network import pooled

PURE = 0.75
"""The share of a cell that one class must fill."""


class DACS(ThreeLevels):
    """Paste half of a source image's classes onto a target image that a teacher has labelled.

        loss = CE(source) + mean w CE(mixed labels, p(jitter and blur of the mixed image))

    w is 1 on pasted pixels, and elsewhere the batch's share of confident target pixels. DAFormer
    (Hoyer et al. 2022) adds two things: source images are drawn by class, rare ones most, and the
    encoder's last features stay near their first values on cells that one of the `things` fills.

    Tranheden, Olsson, Pinto and Svensson, "DACS: Domain Adaptation via Cross-Domain Mixed
    Sampling", WACV 2021.
    Departures: the teacher uses its stored batch-norm statistics, and is the one scored. A crop is
    not drawn again if it misses the rare class.

    Args:
        rare_classes: The temperature of that sampling. DAFormer has 0.01.
        feature_distance: The weight of the features' mean L2 distance. DAFormer has 0.005.
        things: The classes that it covers, by name. By default, all.
    """

    def __init__(
        self,
        rare_classes: float | None = None,
        feature_distance: float = 0.0,
        things: list[str] | None = None,
        self_training: SelfTraining = SelfTraining("mix"),  # noqa: B008
        ema_decay: float | None = 0.99,
        **kwargs: Any,
    ) -> None:
        super().__init__(self_training=self_training, ema_decay=ema_decay, **kwargs)
        require(rare_classes is None or rare_classes > 0, "rare_classes must be positive.")
        self.rare_classes, self.feature_distance, self.things = (
            rare_classes,
            feature_distance,
            things,
        )

    def streams(self, batch_size: int) -> dict[str, Draw]:
        source = Draw("labelled", batch_size, rare_classes=self.rare_classes)
        return super().streams(batch_size) | {"labelled": source}

    def build(self) -> None:
        super().build()
        classes = self.description.classes
        for name in self.things or ():
            require_known("class among the things", name, classes)
        self.covered = [classes.index(name) for name in self.things or classes]
        self.initial = frozen_copy(self.network) if self.feature_distance else None

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        if not self.initial:
            return super().align(batch, source, target)
        features, *levels = self.features_and_levels(source)
        with torch.no_grad(), evaluating(self.initial):
            first = self.initial.encode(source)[-1]
        shares = pooled(one_hot(batch.labelled.labels, self.classes), first.shape[2:])
        pure = torch.stack([shares[:, c] for c in self.covered]).amax(0) >= PURE
        distance = weighted_mean((features - first).float().norm(dim=1), pure)
        return {
            "supervised": self.supervised(batch, *levels),
            "feature_distance": self.feature_distance * distance,
        }
