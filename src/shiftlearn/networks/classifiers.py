"""The small networks of the semi-supervised literature."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

SLOPE = 0.1


def _activation() -> nn.Module:
    return nn.LeakyReLU(SLOPE, inplace=True)


def _pooled_head(features: int, num_classes: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(features, num_classes)]


def _initialise(network: nn.Module, mode: str) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, SLOPE, mode)  # type: ignore[arg-type]


class SmallCNN(nn.Sequential):
    """Strided convolutions down to at most 4 x 4, at least three of them, and a hidden layer."""

    def __init__(
        self,
        num_classes: int,
        in_chans: int,
        img_size: tuple[int, int],
        width: int = 16,
        dropout: float = 0.2,
    ) -> None:
        layers: list[nn.Module] = []
        (rows, columns), depth = img_size, 0
        while depth < 3 or max(rows, columns) > 4:
            out = width * min(2**depth, 4)
            layers += [nn.Conv2d(in_chans, out, 3, 2, 1, bias=False), nn.BatchNorm2d(out)]
            layers.append(_activation())
            in_chans, rows, columns, depth = out, (rows + 1) // 2, (columns + 1) // 2, depth + 1
        super().__init__(
            *layers,
            nn.Flatten(),
            nn.Linear(in_chans * rows * columns, 8 * width),
            _activation(),
            nn.Dropout(dropout),
            nn.Linear(8 * width, num_classes),
        )


class MeanOnlyBatchNorm(nn.Module):
    """Subtracts the batch's mean and adds a bias (Salimans and Kingma 2016)."""

    running_mean: Tensor

    def __init__(self, channels: int, momentum: float = 0.01) -> None:
        super().__init__()
        self.momentum = momentum
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        mean = self.running_mean
        if self.training:
            mean = x.mean((0, 2, 3), dtype=mean.dtype)
            self.running_mean.lerp_(mean.detach(), self.momentum)
        return x + (self.bias - mean).to(x.dtype)[:, None, None]


class CNN13(nn.Sequential):
    """Laine and Aila 2017, with weight normalisation and mean-only batch norm.

    Departures: He initialisation replaces the data-dependent one, the running means decay by
    0.99 instead of 0.999 so that short runs score well, and the last layer is a plain one.
    """

    def __init__(self, num_classes: int, in_chans: int, dropout: float = 0.5) -> None:
        def conv(inputs: int, out: int, kernel: int = 3, padding: int = 1) -> nn.Module:
            layer = nn.Conv2d(inputs, out, kernel, padding=padding, bias=False)
            _initialise(layer, "fan_in")
            return nn.Sequential(weight_norm(layer), MeanOnlyBatchNorm(out), _activation())

        def stage(inputs: int, out: int) -> list[nn.Module]:
            convs = [conv(inputs, out), conv(out, out), conv(out, out)]
            return [*convs, nn.MaxPool2d(2), nn.Dropout(dropout)]

        super().__init__(
            *stage(in_chans, 128),
            *stage(128, 256),
            conv(256, 512, padding=0),
            conv(512, 256, 1, padding=0),
            conv(256, 128, 1, padding=0),
            *_pooled_head(128, num_classes),
        )


class _Residual(nn.Module):
    def __init__(self, inputs: int, out: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(inputs), _activation())
        self.residual = nn.Sequential(
            nn.Conv2d(inputs, out, 3, stride, 1, bias=False),
            nn.BatchNorm2d(out),
            _activation(),
            nn.Dropout(dropout),
            nn.Conv2d(out, out, 3, 1, 1, bias=False),
        )
        same = inputs == out and stride == 1
        self.shortcut = None if same else nn.Conv2d(inputs, out, 1, stride, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        activated = self.activate(x)
        return self.residual(activated).add_(self.shortcut(activated) if self.shortcut else x)


class WideResNet(nn.Sequential):
    """Zagoruyko and Komodakis 2016, with the leaky ReLU of Oliver et al. 2018."""

    def __init__(
        self, num_classes: int, in_chans: int, depth: int, widen: int, dropout: float = 0.0
    ) -> None:
        if depth < 10 or (depth - 4) % 6 or widen < 1:
            raise ValueError(
                "a Wide ResNet's depth is 10, 16, 22, 28, ... and its width at least 1"
            )
        layers: list[nn.Module] = [nn.Conv2d(in_chans, 16, 3, padding=1, bias=False)]
        inputs = 16
        for stage in range(3):
            for block in range((depth - 4) // 6):
                out = 16 * widen * 2**stage
                layers.append(_Residual(inputs, out, 2 if stage and not block else 1, dropout))
                inputs = out
        layers += [nn.BatchNorm2d(inputs), _activation()]
        super().__init__(*layers, *_pooled_head(inputs, num_classes))
        _initialise(self, "fan_out")


class WhitePatches(nn.Module):
    """Every 2 x 2 patch in a cosine basis, with each coefficient standardised and in both signs.

    That basis all but decorrelates the patches of photos, so no eigenvectors need fitting.
    """

    basis: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        colours, sides = _cosines(channels), _cosines(2)
        basis = colours.kron(sides).kron(sides).view(-1, channels, 2, 2)
        self.register_buffer("basis", torch.cat([basis, -basis]), persistent=False)
        self.standardise = nn.BatchNorm2d(len(self.basis), eps=5e-4, affine=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.standardise(F.conv2d(x, self.basis))


def _cosines(length: int) -> Tensor:
    at = torch.arange(length)
    return F.normalize((at.outer(at + 0.5) * torch.pi / length).cos())


class _Peaks(nn.Module):
    """Each channel's maximum, scaled down so that the head bears the convolutions' high rate."""

    def forward(self, x: Tensor) -> Tensor:
        return x.amax((2, 3)) / 8


class FastCNN(nn.Sequential):
    """Whitened patches, and three stages that pool early and begin near the identity.

    After Jordan, "94% on CIFAR-10 in 3.29 Seconds on a Single GPU", 2024, which fits the whitening
    to the data, uses GELU and freezes batch norm's scales. Images need 9 pixels a side.
    """

    def __init__(self, num_classes: int, in_chans: int, width: int = 64) -> None:
        def conv(inputs: int, out: int) -> nn.Module:
            layer = nn.Conv2d(inputs, out, 3, padding=1, bias=False)
            nn.init.dirac_(layer.weight[:inputs])
            return layer

        layers: list[nn.Module] = [WhitePatches(in_chans), _activation()]
        for inputs, out in pairwise([8 * in_chans, width, 4 * width, 4 * width]):
            layers += [conv(inputs, out), nn.MaxPool2d(2), nn.BatchNorm2d(out), _activation()]
            layers += [conv(out, out), nn.BatchNorm2d(out), _activation()]
        super().__init__(*layers, _Peaks(), nn.Linear(4 * width, num_classes))
