from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.losses import one_hot, soft_cross_entropy
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.mixup import mix, shares
from shiftlearn.methods.parts.modes import evaluating, reversed_gradient
from shiftlearn.networks.adversarial import PointDiscriminator


class ADANet(Method):
    """Mix labelled with pool images, and make the features hide how much of each went in.

        x = s x_L + (1 - s) u,    y = s y_L + (1 - s) sg p(u),    s ~ Beta(alpha, alpha)
        loss = mean s CE(y, p(x)) + weight mean BCE(s, D(f(x)))

    D is behind a gradient reversal that grows over the run. The method assumes shared classes, so
    it pulls foreign images onto the seen ones.

    Wang, Li and Van Gool, "Semi-Supervised Learning by Augmented Distribution Alignment",
    ICCV 2019.

    Args:
        weight: The weight of the adversarial term.
        alpha: Shapes the mixing shares.
        discriminator_width: The units of D's two hidden layers. The paper has 1,024.
    """

    def __init__(
        self, weight: float = 0.1, alpha: float = 1.0, discriminator_width: int = 128, **kwargs: Any
    ) -> None:
        super().__init__(dice=0.0, **kwargs)
        require(alpha > 0, "alpha must be positive.")
        self.weight, self.alpha, self.discriminator_width = weight, alpha, discriminator_width

    def branches(self) -> dict[str, nn.Module]:
        return {"discriminator": PointDiscriminator(self.network.width, self.discriminator_width)}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool, view = batch.unlabelled, self.weak(batch.unlabelled)
        with torch.no_grad(), evaluating(self.network):
            q = self.network(view).softmax(1)
        self.observe(pool, q)

        turns = torch.arange(len(pool), device=self.device) % len(batch.labelled)
        partner, s = batch.labelled.select(turns), shares(view, self.alpha)
        logits, features = self.embed(mix(self.weak(partner), view, s))
        targets = mix(one_hot(partner.labels, q.shape[1]), q, s) * self.criterion.weights
        verdict = self.network.branches["discriminator"](reversed_gradient(features, self.progress))
        return {
            "supervised": (s * soft_cross_entropy(logits, targets)).mean(),
            "adversarial": self.weight
            * F.binary_cross_entropy_with_logits(verdict[:, 0].float(), s),
        }
