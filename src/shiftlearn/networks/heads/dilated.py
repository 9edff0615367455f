"""Heads on the last map of an encoder that is dilated to an output stride of 8."""

from itertools import cycle

from torch import Tensor, nn

from shiftlearn.networks.heads.blocks import Head, SubPixel, conv


class Plain(Head):
    """`layers`, and then `scores`."""

    stride = 8
    layers: nn.Module

    def forward(self, maps: list[Tensor]) -> Tensor:
        return self.scores(self.layers(maps[-1]))


class DeepLabV1(Plain):
    """DeepLab's LargeFOV: fc6 at dilation 12, and fc7 (Chen et al. 2015).

    The paper has 1,024 channels. Its dense CRF is an option of `predict`.
    """

    def __init__(self, widths: list[int], classes: int, width: int = 128) -> None:
        super().__init__()
        self.layers = nn.Sequential(conv(widths[-1], width, 3, 12), conv(width, width, 1))
        self.scores = nn.Conv2d(width, classes, 1)


class ContextAggregation(Plain):
    """Seven convolutions that start as the identity, and dilate to 16 (Yu and Koltun 2016).

    Departure: they have `width` channels, not one per class, and train with the front end.
    """

    def __init__(self, widths: list[int], classes: int, width: int = 32) -> None:
        super().__init__()
        self.layers = nn.Sequential(conv(widths[-1], width, 3, 4))
        for dilation in (1, 1, 2, 4, 8, 16, 1):
            layer = nn.Conv2d(width, width, 3, 1, dilation, dilation, bias=False)
            nn.init.dirac_(layer.weight)
            self.layers.extend([layer, nn.ReLU()])
        self.scores = nn.Conv2d(width, classes, 1)


class DRN(Plain):
    """A dilated ResNet, then de-gridding layers of falling dilation and no skips (Yu et al. 2017).

    Departure: the stem keeps its max-pooling, which pretrained encoders expect.
    """

    def __init__(self, widths: list[int], classes: int, width: int = 128) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv(widths[-1], width, 3, 2), *(conv(width, width, 3, rate) for rate in (2, 1, 1))
        )
        self.scores = nn.Conv2d(width, classes, 1)


class DUCHDC(Plain):
    """Dense upsampling convolution, on hybrid dilations of 1, 2 and 5 (Wang et al. 2018).

    Each cell predicts 4 x 4 outputs, as in the paper's variant with cells of 2 x 2 pixels.
    """

    def __init__(self, widths: list[int], classes: int, width: int = 128) -> None:
        super().__init__()
        self.layers, self.scores = conv(widths[-1], width, 1), SubPixel(width, classes, 4)

    def adapt(self, encoder: nn.Module) -> None:
        rates = cycle((1, 2, 5))
        for layer in encoder.modules():
            if isinstance(layer, nn.Conv2d) and layer.dilation[0] > 1 < layer.kernel_size[0]:
                rate = next(rates)
                layer.dilation, layer.padding = (
                    (rate, rate),
                    (rate * (layer.kernel_size[0] // 2),) * 2,
                )
