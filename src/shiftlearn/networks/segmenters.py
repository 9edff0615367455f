"""Segmentation networks. Each keeps its pretrainable part in `encoder`."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.networks.network import resize

SMP = ("unet", "fpn", "pspnet", "deeplabv3", "deeplabv3plus", "upernet", "segformer", "dpt")


class SmallUNet(nn.Module):
    """A U-Net (Ronneberger et al. 2015) with batch norm, padding and bilinear upsampling."""

    def __init__(self, num_classes: int, in_chans: int, width: int = 8, depth: int = 4) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(depth + 1)]
        inputs = zip([in_chans, *widths], widths, strict=False)
        self.encoder = nn.ModuleList(_two_convs(*pair) for pair in inputs)
        self.decoder = nn.ModuleList(_two_convs(3 * out, out) for out in reversed(widths[:-1]))
        self.head = nn.Conv2d(width, num_classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.encoder:
            skips.append(block(F.max_pool2d(skips[-1], 2, ceil_mode=True) if skips else x))
        x = skips.pop()
        for block in self.decoder:
            skip = skips.pop()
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


class DeepLabV2(nn.Module):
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

    def forward(self, x: Tensor) -> list[Tensor]:
        levels = zip(self.heads, reversed(self.encoder(x)), strict=False)
        height, width = x.shape[2:]
        return [resize(head(f).float(), (height, width), corners=True) for head, f in levels]


class Padded(nn.Module):
    """Lets a segmentation-models-pytorch network take images of any size."""

    def __init__(self, model: Any, multiple: int) -> None:
        super().__init__()
        self.model, self.multiple = model, multiple

    @property
    def encoder(self) -> nn.Module:
        return self.model.encoder

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        if height % self.multiple == width % self.multiple == 0:
            return self.model(x)
        x = F.pad(x, (0, -width % self.multiple, 0, -height % self.multiple), "replicate")
        return resize(self.model(x), x.shape[2:])[..., :height, :width]


def on_encoder(
    head: str, encoder: str, num_classes: int, in_chans: int, pretrained: bool, **arguments: Any
) -> nn.Module:
    """`head` is `deeplabv2` or one of `SMP`, and `encoder` a timm name."""
    import timm

    if head == "deeplabv2":
        features = timm.create_model(
            encoder,
            pretrained,
            in_chans=in_chans,
            features_only=True,
            output_stride=8,
            out_indices=(3, 4),
        )
        return DeepLabV2(features, num_classes, **arguments)

    import segmentation_models_pytorch as smp

    if head == "dpt":
        arguments = {"dynamic_img_size": True} | arguments
    weights: Any = pretrained or None
    model: Any = smp.create_model(
        head, f"tu-{encoder}", weights, in_chans, num_classes, **arguments
    )
    # DPT halves its grid of patches once more.
    return Padded(model, model.encoder.output_stride * (2 if head == "dpt" else 1))
