from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.methods.parts.adversary import output_adversary
from shiftlearn.methods.parts.two_heads import TwoHeads, both_heads

FLOOR = 0.4


def cosine(p: Tensor, q: Tensor) -> Tensor:
    """Per pixel. torch's own is several times slower across the classes."""
    pq, pp, qq = (product.sum(1, keepdim=True) for product in (p * q, p * p, q * q))
    return pq * (pp * qq).rsqrt()


class CLAN(TwoHeads):
    """Align the outputs hardest where two heads disagree, and spare what is already aligned.

        w = 0.4 + focus (1 - cos(p1, p2)) per target pixel, or 1 during the warm-up
        loss = CE1 + CE2 + (1 - t) (weight mean w BCE(D(p), 0) + discrepancy (1 + cos(W1, W2)))

    p is the softmax of both heads' summed logits, and W their kernels. D learns with the same w.

    Luo, Zheng, Guan, Yu and Yang, "Taking a Closer Look at Domain Shift: Category-Level Adversaries
    for Semantics Consistent Domain Adaptation", CVPR 2019.

    Args:
        weight: The adversarial term's weight.
        focus: How much the heads' disagreement counts.
        discrepancy: The weight of the term that keeps their kernels apart.
        discriminator_lr: Adam's peak rate for D.
        discriminator_width: The channels of its first layer. The paper has 64.
    """

    def __init__(
        self,
        weight: float = 0.01,
        focus: float = 40.0,
        discrepancy: float = 0.02,
        discriminator_lr: float = 0.0003,
        discriminator_width: int = 32,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.focus, self.discrepancy = weight, focus, discrepancy
        self.discriminator_lr, self.discriminator_width = discriminator_lr, discriminator_width

    def build(self) -> None:
        super().build()
        self.adversary = output_adversary(self.classes, self.frame_size, self.discriminator_width)

    def critics(self) -> dict[str, tuple[nn.Module, float]]:
        return super().critics() | {"discriminator": (self.adversary, self.discriminator_lr)}

    def likeness(self) -> Tensor:
        first = dict(self.network.body.named_parameters())
        pairs = [
            (first[name].flatten(), own.flatten())
            for name, own in self.network.branches["second"].named_parameters()
            if own.ndim > 1
        ]
        w1, w2 = map(torch.cat, zip(*pairs, strict=True))
        return F.cosine_similarity(w1, w2, dim=0)

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        network = self.network
        (s1, s2), (t1, t2) = self.both(
            source, target, lambda x: both_heads(network, network.encode(x), x)
        )
        p, fading = (t1 + t2).softmax(1), 1 - self.progress
        apart = 1 - cosine(t1.softmax(1), t2.softmax(1))
        w = FLOOR + self.focus * apart if self.warm else torch.ones_like(apart)
        return {
            "supervised": self.supervised(batch, s1) + self.supervised(batch, s2),
            "adversarial": fading * self.weight * self.adversary.fool(p, w),
            "discrepancy": fading * self.discrepancy * (1 + self.likeness()),
            "discriminator": self.adversary.learn((s1 + s2).softmax(1), p, (None, w.detach()))[0],
        }
