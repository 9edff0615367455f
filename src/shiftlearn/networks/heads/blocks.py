"""What the heads share."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.networks.network import resize


class Head(nn.Module):
    """From feature maps, fine to coarse, to logits at any resolution.

    Its constructor takes the maps' channels, the class count and a `width`.
    """

    finest: ClassVar[int] = 4
    """It is not given maps of a smaller stride."""
    stride: ClassVar[int | None] = None
    """The encoder is dilated to this output stride, unless it is a transformer."""
    scores: nn.Module
    """The layers whose outputs go by class."""

    def adapt(self, encoder: nn.Module) -> None:
        """Change the encoder, if the design reaches into it."""


def conv(inputs: int, out: int, kernel: int = 3, dilation: int = 1, groups: int = 1) -> nn.Module:
    """With batch norm and ReLU, and keeping the size."""
    padding = dilation * (kernel // 2)
    layer = nn.Conv2d(inputs, out, kernel, 1, padding, dilation, groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(out), nn.ReLU(inplace=True))


def like(maps: Tensor, other: Tensor) -> Tensor:
    return resize(maps, other.shape[2:])


class Pooled(nn.Sequential):
    """A projection of the means of side x side cells. So few values cannot take batch norm."""

    def __init__(self, inputs: int, out: int, side: int = 1) -> None:
        super().__init__(nn.AdaptiveAvgPool2d(side), nn.Conv2d(inputs, out, 1), nn.ReLU())


class Branches(nn.Module):
    """Parallel branches of `width` channels each, joined by a 1 x 1 convolution."""

    def __init__(self, width: int, *branches: nn.Module) -> None:
        super().__init__()
        self.branches, self.join = nn.ModuleList(branches), conv(len(branches) * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([like(branch(x), x) for branch in self.branches], 1))


class SubPixel(nn.Conv2d):
    """Predicts scale x scale outputs per cell."""

    def __init__(self, inputs: int, out: int, scale: int, kernel: int = 3) -> None:
        super().__init__(inputs, out * scale**2, kernel, padding=kernel // 2)
        self.scale = scale

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_shuffle(super().forward(input), self.scale)
