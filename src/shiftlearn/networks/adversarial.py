"""Discriminators, generators and image translators."""

import math
from contextlib import ExitStack
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from shiftlearn.description import Shape
from shiftlearn.networks.network import resize

MARGIN = 0.01
"""Keeps the log-odds of black and white finite."""


def _leaky() -> nn.Module:
    return nn.LeakyReLU(0.2, inplace=True)


class OutputDiscriminator(nn.Sequential):
    """Five strided 4 x 4 convolutions (Tsai et al. 2018). Inputs need 32 pixels a side."""

    SMALLEST = 32

    def __init__(self, inputs: int, width: int = 64) -> None:
        layers: list[nn.Module] = []
        for channels in pairwise([inputs, width, 2 * width, 4 * width, 8 * width, 1]):
            layers += [nn.Conv2d(*channels, 4, 2, 1), _leaky()]
        super().__init__(*layers[:-1])


class PointDiscriminator(nn.Sequential):
    """Judges each vector on dimension 1 alone: an image's logits, or a pixel's."""

    def __init__(self, inputs: int, width: int = 500, outputs: int = 1) -> None:
        hidden = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        super().__init__(*hidden, nn.Linear(width, outputs))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.movedim(1, -1)).movedim(-1, 1)


class PatchDiscriminator(nn.Sequential):
    """CycleGAN's, for images in [0, 1], with fewer strided layers for those under 64 pixels."""

    def __init__(self, inputs: int, side: int, width: int = 64) -> None:
        strided = min(3, max(1, side.bit_length() - 4))
        layers: list[nn.Module] = [nn.Conv2d(inputs, width, 4, 2, 1), _leaky()]
        for stride in [2] * (strided - 1) + [1]:
            layers += [
                nn.Conv2d(width, 2 * width, 4, stride, 1),
                nn.InstanceNorm2d(2 * width),
                _leaky(),
            ]
            width *= 2
        super().__init__(*layers, nn.Conv2d(width, 1, 4, 1, 1))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(2 * input - 1)


def _block(conv: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
    return nn.Sequential(conv, nn.InstanceNorm2d(conv.out_channels), nn.ReLU())


def _reflecting(inputs: int, out: int, kernel: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, out, kernel, padding=kernel // 2, padding_mode="reflect")


class _Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        first, second = (_reflecting(width, width, 3) for _ in range(2))
        super().__init__(_block(first), second, nn.InstanceNorm2d(width))

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class Translator(nn.Module):
    """CycleGAN's generator (Zhu et al. 2017), from images in [0, 1] to images.

    With `residual` it starts as the identity and learns a change to each pixel's log-odds, which
    keeps detail in a short run, also in the shadows. Its output may then just leave [0, 1].
    """

    def __init__(
        self, channels: int, width: int = 64, blocks: int = 9, residual: bool = False
    ) -> None:
        super().__init__()
        self.residual, last = residual, _reflecting(width, channels, 7)
        self.layers = nn.Sequential(
            _block(_reflecting(channels, width, 7)),
            *(_block(nn.Conv2d(w, 2 * w, 3, 2, 1)) for w in (width, 2 * width)),
            *(_Residual(4 * width) for _ in range(blocks)),
            *(_block(nn.ConvTranspose2d(2 * w, w, 3, 2, 1, 1)) for w in (2 * width, width)),
            last,
        )
        for parameter in last.parameters() if residual else ():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        out = self.layers(2 * images - 1)[..., :height, :width].to(images.dtype)
        if not self.residual:
            return (out.tanh() + 1) / 2
        return repainted(images, out)


def repainted(images: Tensor, change: Tensor) -> Tensor:
    """The images, with 3 `change` added to each pixel's log-odds."""
    odds = images.lerp(1 - images, MARGIN).logit(1e-4)  # A translation may be past the margin.
    return ((odds + 3 * change).sigmoid() - MARGIN) / (1 - 2 * MARGIN)


class Conditioned(nn.Module):
    """A translator whose instance norms scale and shift in proportion to one number per image."""

    def __init__(self, translator: Translator) -> None:
        super().__init__()
        self.translator = translator
        self.slopes = nn.ParameterList(
            0.3 * torch.randn(2, norm.num_features, 1, 1) for norm in self._norms()
        )

    def _norms(self) -> list[nn.InstanceNorm2d]:
        return [m for m in self.translator.modules() if isinstance(m, nn.InstanceNorm2d)]

    def forward(self, images: Tensor, z: Tensor) -> Tensor:
        def modulate(slopes: Tensor, norm: nn.Module, inputs: object, out: Tensor) -> Tensor:
            return out * (1 + z * slopes[0]) + z * slopes[1]

        with ExitStack() as hooks:
            for norm, slopes in zip(self._norms(), self.slopes, strict=True):
                hooks.enter_context(norm.register_forward_hook(partial(modulate, slopes)))
            return self.translator(images)


class Painter(nn.Module):
    """From a feature map to values per pixel and colour, which start at zero."""

    def __init__(self, inputs: int, channels: int, width: int) -> None:
        super().__init__()
        widths = inputs, 4 * width, 2 * width, width
        self.stages = nn.ModuleList(nn.Conv2d(*pair, 3, padding=1) for pair in pairwise(widths))
        self.last = nn.Conv2d(width, channels, 3, padding=1)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def forward(self, maps: Tensor, images: Tensor) -> Tensor:
        for stage, stride in zip(self.stages, (8, 4, 2), strict=True):
            maps = stage(resize(maps, [-(-side // stride) for side in images.shape[2:]])).relu()
        return resize(self.last(maps).to(images.dtype), images.shape[2:])


class Generator(nn.Module):
    """A small DCGAN generator (Radford et al. 2016), from noise to images in [0, 1]."""

    def __init__(self, inputs: int, shape: Shape, width: int) -> None:
        super().__init__()
        self.size = shape.height, shape.width
        doublings = max(2, (max(self.size) - 1).bit_length() - 2)
        seed = [math.ceil(side / 2**doublings) for side in self.size]
        widths = [width * 2 ** min(level, 2) for level in reversed(range(doublings))]
        layers = [
            nn.Linear(inputs, widths[0] * math.prod(seed), bias=False),
            nn.Unflatten(1, (widths[0], *seed)),
        ]
        for before, after in pairwise([*widths, shape.channels]):
            layers += [
                nn.BatchNorm2d(before),
                nn.ReLU(),
                nn.ConvTranspose2d(before, after, 4, 2, 1),
            ]
        self.layers = nn.Sequential(*layers).to(memory_format=torch.channels_last)

    def forward(self, noise: Tensor) -> Tensor:
        height, width = self.size
        return self.layers(noise)[..., :height, :width].to(noise.dtype).sigmoid()


class ImageEncoder(nn.Sequential):
    """Three strided convolutions without batch norm, from images in [0, 1] to vectors."""

    def __init__(self, channels: int, outputs: int, width: int) -> None:
        layers: list[nn.Module] = []
        for pair in pairwise([channels, width, 2 * width, 4 * width]):
            layers += [nn.Conv2d(*pair, 3, 2, 1), _leaky()]
        super().__init__(
            *layers, nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(64 * width, outputs)
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(2 * input - 1).to(input.dtype)
