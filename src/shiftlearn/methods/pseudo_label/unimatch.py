from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.losses import cross_entropy, weighted_mean
from shiftlearn.methods.base import Method
from shiftlearn.views import to_float
from shiftlearn.views.photometric import distort


class UniMatch(Method):
    """A weak view's labels teach two strong views, and its own features under dropout.

        L(x) = mean_U [max q >= threshold] CE(argmax q, p(x)),  q = p(weak(u))
        loss = CE(y, p) + weight (L(strong_1) / 4 + L(strong_2) / 4 + L(dropped features) / 2)

    A strong view has colour jitter, grey, blur and CutMix, which mixes the labels too.

    Yang, Qi, Feng, Zhang and Shi, "Revisiting Weak-to-Strong Consistency in Semi-Supervised
    Semantic Segmentation", CVPR 2023.
    Departures: the loss is not halved. CutMix takes its boxes from the same batch, for every image.

    Args:
        threshold: The confidence from which a pseudo-label counts.
        weight: The weight of the pool's terms.
        dropout: The share of the encoder's channels that is dropped.
    """

    tasks = ("segmentation",)

    def __init__(
        self, threshold: float = 0.95, weight: float = 1.0, dropout: float = 0.5, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.threshold, self.weight, self.dropout = threshold, weight, dropout

    def build(self) -> None:
        super().build()
        _ = self.network.widths  # It refuses a network without feature maps.

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool, view = batch.unlabelled, to_float(batch.unlabelled.images)
        maps = self.network.encode(view)
        with torch.no_grad():
            confidence, label = self.network.decode(maps, view)[0].softmax(1).max(1)
        targets = label, confidence >= self.threshold, pool.valid
        self.observe(pool, *targets[:2])

        def error(logits: Tensor, label: Tensor, kept: Tensor, valid: Tensor) -> Tensor:
            return self.weight * weighted_mean(kept * cross_entropy(logits, label), valid)

        dropped = [F.dropout2d(own, self.dropout) for own in maps]
        mixed = [self.views.cutmix(distort(view, 0.5, grey=0.2), *targets) for _ in range(2)]
        labelled, *strong = self.together(self.weak(batch.labelled), *(own[0] for own in mixed))
        first, second = (error(x, *own[1:]) for x, own in zip(strong, mixed, strict=True))
        return {
            "supervised": self.supervised(batch, labelled),
            "strong": (first + second) / 4,
            "features": error(self.network.decode(dropped, view)[0], *targets) / 2,
        }
