from typing import Any

from torch import Tensor, nn

from shiftlearn.data import Batch, Draw
from shiftlearn.methods.parts.probing import LR, STEPS, WEIGHT_DECAY, Probing
from shiftlearn.networks import BACKBONE
from shiftlearn.training.optimizers import OptimizerName

BATCH_FACTOR = 8


class LinearProbe(Probing):
    """Logistic regression on a frozen backbone's features: the baseline to try first.

        loss = CE(y, softmax(W (f - m) / s + b))

    m is the labelled images' mean feature, and s their mean distance from it. The images are not
    augmented, so each one's features are computed once and cached. A step takes eight times the
    data's `batch_size`.

    Alain and Bengio, "Understanding Intermediate Layers Using Linear Classifier Probes", 2016.
    """

    default_steps = STEPS

    def __init__(
        self,
        network: str | nn.Module | None = BACKBONE,
        optimizer: OptimizerName = "nesterov",
        lr: float = LR,
        weight_decay: float = WEIGHT_DECAY,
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

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.classify(self.features("labelled")[batch.labelled.index])
        return {"supervised": self.supervised(batch, logits)}
