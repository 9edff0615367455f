"""CTAugment: RandAugment whose levels are kept to those that the network still sees through."""

from functools import reduce
from typing import NamedTuple

import torch
import torch.nn.functional as F
from kornia import enhance
from torch import Tensor, nn

from shiftlearn import ranks
from shiftlearn.views.geometry import cutout, matrices, send, warp
from shiftlearn.views.randaugment import (
    GEOMETRY,
    Operation,
    apply,
    autocontrast,
    equalize,
    posterize,
    sharpness,
    solarize,
)

BINS, DECAY, LEAST_SCORE, DEGREES = 17, 0.99, 0.8, 45


def _blend(images: Tensor, changed: Tensor, level: Tensor) -> Tensor:
    return images.lerp(changed, level.view(-1, 1, 1, 1))


def _factor(level: Tensor) -> Tensor:
    return 0.1 + 1.9 * level


def _box_blur(images: Tensor, side: int = 5) -> Tensor:
    """Shifted sums, since a convolution is set up anew for each size of group."""
    height, width = images.shape[2:]
    padded = F.pad(images, [side // 2] * 4, "replicate")
    rows = reduce(torch.add, (padded.narrow(2, at, height) for at in range(side)))
    return reduce(torch.add, (rows.narrow(3, at, width) for at in range(side))) / side**2


def _rescale(images: Tensor, level: Tensor) -> Tensor:
    zoom, zero = 1 - level / 2, torch.zeros_like(level)
    return warp(images, matrices(zoom, zero, zero, zero, zoom, zero), "border").clamp(0, 1)


OPERATIONS: dict[str, Operation] = {
    "identity": lambda x, level: x,
    "autocontrast": lambda x, level: _blend(x, autocontrast(x, level), level),
    "blur": lambda x, level: _blend(x, _box_blur(x), level),
    "equalize": lambda x, level: _blend(x, equalize(x, level), level),
    "invert": lambda x, level: _blend(x, 1 - x, level),
    "smooth": lambda x, level: sharpness(x, 1 - level),
    "brightness": lambda x, level: enhance.adjust_brightness_accumulative(x, _factor(level)),
    "colour": lambda x, level: enhance.adjust_saturation_with_gray_subtraction(x, _factor(level)),
    "contrast": lambda x, level: enhance.adjust_contrast_with_mean_subtraction(x, _factor(level)),
    "sharpness": lambda x, level: sharpness(x, _factor(level)),
    "cutout": lambda x, level: cutout(x, 0.5, level),
    "posterize": lambda x, level: posterize(x, 1 + 8 * level),
    "rescale": _rescale,
    "solarize": solarize,
}


class Augmented(NamedTuple):
    images: Tensor
    bins: Tensor
    """(operations, N): the positions in the flattened scores that each image drew."""


class CTAugment(nn.Module):
    """Each operation's levels lie in bins with a score m, which starts at 1.

    A bin is drawn in proportion to (m + 0.01) / max(m + 0.01), or never if that is under 0.8.
    A probe draws bins uniformly, and moves their m towards 1 - |p - y|_1 / 2.

    Berthelot et al., ICLR 2020. Departures: every operation has 17 bins, rescaling is always
    bilinear, blurring is by a box, and a shift is up to 0.3 of the side, as the paper says.
    """

    scores: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("scores", torch.ones(len(OPERATIONS) + len(GEOMETRY), BINS))

    def chances(self) -> Tensor:
        relative = (self.scores + 0.01) / (self.scores + 0.01).amax(1, keepdim=True)
        return relative * (relative >= LEAST_SCORE)

    def forward(self, images: Tensor, operations: int, probe: bool = False) -> Augmented:
        bounds = (torch.ones_like(self.scores) if probe else self.chances()).cumsum(1)
        images, drawn = images.clamp(0, 1), torch.randint(len(bounds), (operations, len(images)))
        used = send(drawn, images) * BINS
        for chosen, positions in zip(drawn, used, strict=True):
            own, (pick, within) = (
                bounds[positions // BINS],
                send(torch.rand(2, len(images)), images),
            )
            bins = (own[:, :-1] <= pick[:, None] * own[:, -1:]).sum(1)
            apply(images, OPERATIONS, chosen, (bins + within) / BINS, DEGREES)
            images.clamp_(0, 1)
            positions += bins
        return Augmented(images, used)

    @torch.no_grad()
    def learn(self, bins: Tensor, closeness: Tensor) -> None:
        """A bin that n probes drew takes n steps towards their mean closeness."""
        both = torch.stack([closeness, torch.ones_like(closeness)], 1).repeat(len(bins), 1)
        sums = both.new_zeros(self.scores.numel(), 2).index_add_(0, bins.flatten(), both)
        total, count = (ranks.mean(sums) * ranks.count()).unbind(1)
        self.scores.view(-1).lerp_(total / count.clamp(min=1), 1 - DECAY**count)
