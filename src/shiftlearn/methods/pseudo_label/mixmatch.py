from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch, Samples
from shiftlearn.errors import require
from shiftlearn.losses import linear_ramp, one_hot, sharpen, squared_difference
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.mixup import mix_up
from shiftlearn.methods.parts.modes import untracked


class MixMatch(Method):
    """Guess sharpened labels from two views, then train on mixtures of all images.

        q = sg sharpen(mean of p over two weak views, temperature)
        (x', y') = MixUp of L and both views of U, each kept nearer to itself
        loss = mean_L' CE(y', p(x')) + weight ramp(t) mean_U' mean_c (p_c(x') - y'_c)^2

    Berthelot, Carlini, Goodfellow, Papernot, Oliver and Raffel, "MixMatch: A Holistic Approach to
    Semi-Supervised Learning", NeurIPS 2019.
    Departure: the mixtures share one pass, which is what the authors' interleaving stands in for.

    Args:
        weight: The pool term's weight after the ramp.
        temperature: Under 1, it sharpens the guess.
        alpha: Mixing shares are drawn from Beta(alpha, alpha).
        ramp_up: The length of the linear ramp, as a share of the run.
    """

    def __init__(
        self,
        weight: float = 20.0,
        temperature: float = 0.5,
        alpha: float = 0.75,
        ramp_up: float = 0.4,
        unlabelled_ratio: float = 2.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(unlabelled_ratio=unlabelled_ratio, dice=0.0, **kwargs)
        require(min(temperature, alpha) > 0, "temperature and alpha must be positive.")
        self.weight, self.temperature, self.alpha, self.ramp_up = (
            weight,
            temperature,
            alpha,
            ramp_up,
        )

    def pool_view(self, pool: Samples) -> Tensor:
        return self.weak(pool)

    def labelled_term(self, logits: Tensor, targets: Tensor) -> Tensor:
        return self.criterion.soft(logits, targets)

    def pool_term(self, logits: Tensor, targets: Tensor) -> Tensor:
        return squared_difference(logits.softmax(1), targets).mean()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        n, pool = len(batch.labelled), batch.unlabelled
        views = torch.cat([self.pool_view(pool), self.pool_view(pool)])
        with torch.no_grad(), untracked(self.network):
            q = sharpen(self(views).softmax(1).unflatten(0, (2, -1)).mean(0), self.temperature)
        self.observe(pool, q)

        images = torch.cat([self.weak(batch.labelled), views])
        targets = torch.cat([one_hot(batch.labelled.labels, q.shape[1]), q, q])
        images, targets = mix_up(images, targets, self.alpha)
        logits, weight = self(images), self.weight * linear_ramp(self.progress, self.ramp_up)
        return {
            "supervised": self.labelled_term(logits[:n], targets[:n]),
            "consistency": weight * self.pool_term(logits[n:], targets[n:]),
        }
