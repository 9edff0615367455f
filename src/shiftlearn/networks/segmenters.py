"""The small U-Net, DeepLab-v2, and the networks of segmentation-models-pytorch."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.networks.network import Segmenter, resize


class SmallUNet(Segmenter):
    """A U-Net (Ronneberger et al. 2015) with batch norm, padding and bilinear upsampling."""

    encoder: nn.ModuleList

    def __init__(self, num_classes: int, in_chans: int, width: int = 8, depth: int = 4) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(depth + 1)]
        inputs = zip([in_chans, *widths], widths, strict=False)
        self.encoder = nn.ModuleList(_two_convs(*pair) for pair in inputs)
        self.decoder = nn.ModuleList(_two_convs(3 * out, out) for out in reversed(widths[:-1]))
        self.head = nn.Conv2d(width, num_classes, 1)

    def encode(self, x: Tensor) -> list[Tensor]:
        maps: list[Tensor] = []
        for block in self.encoder:
            maps.append(block(F.max_pool2d(maps[-1], 2, ceil_mode=True) if maps else x))
        return maps

    def decode(self, maps: list[Tensor], size: Sequence[int]) -> Tensor:
        x = maps[-1]
        for block, skip in zip(self.decoder, maps[-2::-1], strict=True):
            x = block(torch.cat([resize(x, skip.shape[2:]), skip], 1))
        return self.head(x)


def _two_convs(inputs: int, out: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (inputs, out):
        layers += [nn.Conv2d(channels, out, 3, padding=1, bias=False), nn.BatchNorm2d(out)]
        layers.append(nn.ReLU(inplace=True))
    return nn.Sequential(*layers)


class AtrousHead(nn.ModuleList):
    """The sum of four dilated 3 x 3 convolutions.

    Convolutions from thousands of channels to a few run badly, so all 36 taps are computed in one
    1 x 1 convolution, and then shifted into place.
    """

    def __init__(self, inputs: int, num_classes: int) -> None:
        super().__init__(nn.Conv2d(inputs, num_classes, 3, 1, d, d) for d in (6, 12, 18, 24))
        for name, parameter in self.named_parameters():
            if name.endswith("weight"):
                nn.init.normal_(parameter, std=0.01)

    def forward(self, features: Tensor) -> Tensor:
        convs: list[Any] = list(self)
        kernels = torch.cat([conv.weight.permute(0, 2, 3, 1).flatten(0, 2) for conv in convs])
        taps = F.conv2d(features, kernels[..., None, None]).chunk(len(convs), 1)
        classes = convs[0].out_channels
        shifts = torch.eye(9, device=features.device).view(1, 9, 3, 3).repeat(classes, 1, 1, 1)
        parts = [
            F.conv2d(own, shifts, conv.bias, 1, conv.padding, conv.dilation, classes)
            for own, conv in zip(taps, convs, strict=True)
        ]
        return torch.stack(parts).sum(0)


class DeepLabV2(Segmenter):
    """DeepLab-v2 (Chen et al. 2018) with the second head of Tsai et al. 2018 on the third stage.

    The output stride is 8. Batch norm's scale and shift are frozen, but its statistics are not.
    Departure: the one strided bottleneck strides in its 3 x 3 convolution, as timm's weights
    expect, where the Caffe model strides in the 1 x 1.
    """

    def __init__(self, encoder: Any, num_classes: int, multi_level: bool = True) -> None:
        super().__init__()
        if not hasattr(encoder, "layer4"):
            raise ValueError("DeepLab-v2 needs a ResNet")
        self.encoder = encoder
        encoder.maxpool.ceil_mode = True
        for stage, dilation in ((encoder.layer3, 2), (encoder.layer4, 4)):
            for conv in stage.modules():  # timm leaves each stage's first block less dilated.
                if isinstance(conv, nn.Conv2d) and conv.kernel_size == (3, 3):
                    conv.dilation = conv.padding = (dilation, dilation)
        for norm in encoder.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.requires_grad_(False)
        widths = encoder.feature_info.channels()[::-1][: 1 + multi_level]
        self.heads = nn.ModuleList(AtrousHead(width, num_classes) for width in widths)

    def decode(self, maps: list[Tensor], size: Sequence[int]) -> list[Tensor]:
        levels = zip(self.heads, reversed(maps), strict=False)
        return [resize(head(f).float(), size, corners=True) for head, f in levels]


class Padded(Segmenter):
    """Lets a segmentation-models-pytorch network take images of any size."""

    def __init__(self, model: Any, multiple: int) -> None:
        super().__init__()
        self.model, self.multiple = model, multiple

    @property
    def encoder(self) -> nn.Module:  # type: ignore[override]
        return self.model.encoder

    def encode(self, x: Tensor) -> list[Tensor]:
        below, right = (-side % self.multiple for side in x.shape[2:])
        return self.encoder(F.pad(x, (0, right, 0, below), "replicate") if below or right else x)

    def decoded(self, maps: list[Tensor]) -> Tensor:
        return self.model.decoder(maps)

    def decode(self, maps: list[Tensor], size: Sequence[int]) -> Tensor:
        logits = self.model.segmentation_head(self.decoded(maps))
        padded = [side + -side % self.multiple for side in size]
        return logits if padded == list(size) else resize(logits, padded)[..., : size[0], : size[1]]


class PaddedDPT(Padded):
    """Its class tokens go before the maps, as maps of one column."""

    def encode(self, x: Tensor) -> list[Tensor]:
        maps: Any
        maps, tokens = super().encode(x)
        return [own.mT[..., None] for own in tokens if own is not None] + maps

    def decoded(self, maps: list[Tensor]) -> Tensor:
        count = len(self.model.decoder.projection_blocks)
        tokens: list[Any] = [own[..., 0].mT for own in maps[:-count]]
        return self.model.decoder(maps[-count:], tokens or [None] * count)
