from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn import ranks
from shiftlearn.data import Batch
from shiftlearn.losses import one_hot
from shiftlearn.methods.parts.levels import ThreeLevels
from shiftlearn.methods.parts.modes import reversed_gradient
from shiftlearn.networks.adversarial import PointDiscriminator
from shiftlearn.networks.network import pooled


class DANN(ThreeLevels):
    """Make the encoder's features hide their domain, through a reversed gradient.

        loss = CE(source) + weight (BCE(D(R f_s), 0) + BCE(D(R f_t), 1)) / 2

    R multiplies the gradient by 1 - 2 / (1 + exp(-10 t)). A segmenter has one decision per cell of
    its coarsest map. With `classwise`, D has an output per class, whose loss is a mean over the
    cells weighted by their share of that class: by the labels in the source, and by sg p in the
    target (Chen et al. 2017).

    Ganin et al., "Domain-Adversarial Training of Neural Networks", JMLR 2016.
    Departure: the class-wise discriminators share their hidden layers.

    Args:
        weight: The domain term's weight.
        classwise: Whether to align each class apart.
    """

    tasks = ("classification", "segmentation")

    def __init__(self, weight: float = 0.1, classwise: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.weight, self.classwise = weight, classwise

    def branches(self) -> dict[str, nn.Module]:
        outputs = self.classes if self.classwise else 1
        return {"domain": PointDiscriminator(self.network.widths[-1], 128, outputs)}

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        (f_s, *levels), (f_t, logits, *_) = self.both(source, target, self.features_and_levels)
        truth, guess = one_hot(batch.labelled.labels, self.classes), logits.detach().softmax(1)
        domain = self.domain_error(f_s, truth, 0) + self.domain_error(f_t, guess, 1)
        return {"supervised": self.supervised(batch, *levels), "domain": self.weight * domain / 2}

    def domain_error(self, features: Tensor, shares: Tensor, domain: int) -> Tensor:
        verdict = self.network.branches["domain"](
            reversed_gradient(features, self.progress)
        ).float()
        errors = F.softplus(-verdict if domain else verdict)
        if not self.classwise:
            return errors.mean()
        if errors.ndim == 4:
            shares = pooled(shares, errors.shape[2:])
        cells = [0, *range(2, errors.ndim)]
        return ((shares * errors).sum(cells) / ranks.mean(shares.sum(cells)).clamp(min=1)).mean()
