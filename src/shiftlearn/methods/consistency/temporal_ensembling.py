from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.losses import ramp, squared_difference
from shiftlearn.methods.parts.memory import Remembering


class TemporalEnsembling(Remembering):
    """Each prediction should agree with a moving average of the image's earlier ones.

        loss = CE(y, p) + weight ramp(t) mean_{L, U} mean_c (p_c - z_c)^2
        Z <- decay Z + (1 - decay) p,    z = Z / (1 - decay^visits)

    An image has no target, and no consistency loss, at its first visit.

    Laine and Aila, "Temporal Ensembling for Semi-Supervised Learning", ICLR 2017.
    Departures: a row is updated at each visit instead of each epoch, which is the same for the
    pool but more often for a small labelled set. `weight` is w_max, as in `PiModel`.

    Args:
        weight: The consistency term's weight after the ramp.
        ramp_up: The ramp's length, as a share of the run.
        decay: The paper's alpha.
    """

    def __init__(
        self, weight: float = 30.0, ramp_up: float = 0.5, decay: float = 0.6, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.ramp_up, self.decay = weight, ramp_up, decay

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        n = len(batch.labelled)
        logits = self(torch.cat([self.weak(batch.labelled), self.weak(batch.unlabelled)]))
        p = logits.softmax(1)
        z = self.recall(batch, p)
        self.observe(batch.unlabelled, z[n:], z[n:].any(1))

        consistency = (z.any(1) * squared_difference(p, z)).mean()
        return {
            "supervised": self.supervised(batch, logits[:n]),
            "consistency": self.weight * ramp(self.progress, self.ramp_up) * consistency,
        }
