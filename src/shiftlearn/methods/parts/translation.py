"""Ways to give source images the target's look."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.errors import downloading, require, require_known
from shiftlearn.methods.parts.cyclegan import CycleGAN
from shiftlearn.methods.parts.modes import evaluating
from shiftlearn.networks import is_built_in
from shiftlearn.networks.adversarial import Painter, repainted
from shiftlearn.networks.encoders import Encoder
from shiftlearn.networks.network import resize
from shiftlearn.networks.normalisation import Fixed

Translated = tuple[Tensor, dict[str, Tensor]]
"""The source images in the target's look, without a gradient, and the translator's own terms."""
Kind = Literal["none", "histogram", "fourier", "adain", "cyclegan"]


def partners(source: Tensor, target: Tensor) -> Tensor:
    """One target image, or map, for each of the source's."""
    return target[torch.arange(len(source), device=target.device) % len(target)]


def fourier(source: Tensor, target: Tensor, band: float) -> Tensor:
    """The source's phase, with the target's amplitude within band min(H, W) of zero frequency."""
    size, reach = source.shape[2:], int(band * min(source.shape[2:]))
    with torch.autocast(source.device.type, enabled=False):
        own, other = (
            torch.fft.rfft2(source),
            torch.fft.rfft2(resize(partners(source, target), size)),
        )
        for rows in (slice(reach + 1), slice(size[0] - reach, None)):
            low = ..., rows, slice(reach + 1)
            own[low] = torch.polar(other[low].abs(), own[low].angle())
        return torch.fft.irfft2(own, size).clamp(0, 1)


def _levels(images: Tensor) -> tuple[Tensor, Tensor]:
    """Per channel of the whole batch: each pixel's level of 256, and the share at each."""
    levels = (255 * images.transpose(0, 1).flatten(1)).round().long()
    shares = images.new_zeros(len(levels), 256)
    return levels, shares.scatter_add_(
        1, levels, shares.new_ones(1).expand(levels.shape)
    ) / levels.shape[1]


def match_histograms(source: Tensor, target: Tensor) -> Tensor:
    """The source under the tone curves that give its batch the histograms of the target's."""
    (levels, own), (_, other) = _levels(source), _levels(target)
    curves = torch.searchsorted(other.cumsum(1), own.cumsum(1) - own / 2).clamp(max=255) / 255
    return curves.gather(1, levels).view(source.transpose(0, 1).shape).transpose(0, 1)


def _moments(maps: Tensor) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(maps.float(), (2, 3), correction=0, keepdim=True)
    return mean, (variance + 1e-5).sqrt()


def adain(content: Tensor, style: Tensor) -> Tensor:
    """Each channel of each map, with the style's mean and deviation."""
    (mean, deviation), (new_mean, new_deviation) = map(
        _moments, (content, partners(content, style))
    )
    return (content - mean) * (new_deviation / deviation) + new_mean


class Untrained(nn.Module):
    def __init__(self, translate: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.translate = translate

    def forward(self, source: Tensor, target: Tensor, *key: int) -> Translated:
        return self.translate(source, target), {}


class AdaIN(nn.Module):
    """Style transfer through a frozen encoder E (Huang and Belongie 2017).

        t = adain(E(source), E(target)),  x = paint(t)
        loss = MSE(E(x), t) + 10 sum_levels MSE of the means and deviations of E(x) and E(target)

    Departure: the decoder is small, and paints a change to the source instead of a new image.
    """

    def __init__(self, encoder: str, pretrained: bool, channels: int, width: int) -> None:
        super().__init__()
        self.normalise = Fixed((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        self.encoder = Encoder(encoder, stages=3, pretrained=pretrained).requires_grad_(False)
        self.paint = Painter(self.encoder.widths[-1], channels, width)
        self.to(memory_format=torch.channels_last)

    def encode(self, images: Tensor) -> list[Tensor]:
        with evaluating(self.encoder):
            return self.encoder(self.normalise(images))

    def forward(self, source: Tensor, target: Tensor, *key: int) -> Translated:
        styles = self.encode(partners(source, target))
        wanted = adain(self.encode(source)[-1], styles[-1])
        made = repainted(source, self.paint(wanted, source))
        found = self.encode(made)
        style = [
            F.mse_loss(own, other)
            for pair in zip(found, styles, strict=True)
            for own, other in zip(*map(_moments, pair), strict=True)
        ]
        terms = {
            "content": F.mse_loss(found[-1].float(), wanted),
            "style": 10 * torch.stack(style).sum(),
        }
        return made.detach().clamp(0, 1), terms


@dataclass(frozen=True)
class Translation:
    """How source images get the target's look. A learned translator trains beside the network.

    Args:
        kind: `histogram` and `fourier` need no training.
        band: For `fourier`, the highest swapped frequency, as a share of the shorter side.
        encoder: For `adain`, the timm network whose first three stages measure style.
        width: The channels of a learned translator's finest layer.
        blocks: For `cyclegan`, its residual blocks.
        crop: For `cyclegan`, the largest side of the crops that it trains on.
        cycle_weight: For `cyclegan`, the weight of cycle consistency.
        lr: Adam's peak rate for a learned translator.
    """

    kind: Kind = "none"
    band: float = 0.01
    encoder: str = "resnet18.a1_in1k"
    width: int = 8
    blocks: int = 2
    crop: int = 64
    cycle_weight: float = 1.0
    lr: float = 0.001

    def __post_init__(self) -> None:
        require_known("translation", self.kind, get_args(Kind))
        require(0 <= self.band < 0.5, "translation.band is a share from 0 to under 0.5.")

    def build(self, channels: int, size: tuple[int, int], download: bool) -> nn.Module | None:
        if self.kind == "adain":
            require(is_built_in(f"fpn/{self.encoder}"), f"{self.encoder} is no timm name.")
            with downloading(self.encoder, "use --model.translation.kind histogram."):
                return AdaIN(self.encoder, download and "." in self.encoder, channels, self.width)
        if self.kind == "cyclegan":
            shape = channels, min(size[0], self.crop), min(size[1], self.crop)
            return CycleGAN(shape, self.width, self.blocks, True, self.cycle_weight, 0.0)
        if self.kind == "fourier":
            return Untrained(partial(fourier, band=self.band))
        return Untrained(match_histograms) if self.kind == "histogram" else None
