"""A segmenter from the names of a head and a timm encoder."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from shiftlearn.networks import heads
from shiftlearn.networks.network import Segmenter
from shiftlearn.networks.segmenters import DeepLabV2, Padded, PaddedDPT

SMP = ("unet", "fpn", "pspnet", "deeplab-v3", "deeplab-v3+", "upernet", "segformer", "dpt")
HEADS = (*SMP, "deeplab-v2", *heads.HEADS)

_PATCHED = {"dynamic_img_size": True, "dynamic_img_pad": True}
_ANY_SIZE: dict[str, dict[str, bool]] = {
    "vision_transformer": _PATCHED,
    "eva": _PATCHED,
    "swin_transformer": {"strict_img_size": False},
    "swin_transformer_v2": {"strict_img_size": False},
}
"""What frees a transformer from one image size, by the timm module that defines it."""


def head_named(typed: str) -> str | None:
    """Letter case, dashes and the word `after` may be typed in any way."""

    def key(name: str) -> str:
        name = name.lower().replace("+", "plus").removeprefix("after")
        return "".join(filter(str.isalnum, name))

    return next((name for name in HEADS if key(name) == key(typed)), None)


def _family(encoder: str) -> str:
    import timm  # Slow to import.

    return timm.models.model_entrypoint(encoder).__module__.rpartition(".")[2]


class Encoder(nn.Module):
    """A timm network's feature maps, fine to coarse, with channels on dimension 1.

    Args:
        finest: The smallest stride to return.
        stride: Dilate to this output stride, unless the network is a transformer.
        stages: Keep only this many of its stages.
        options: For timm.
    """

    def __init__(
        self,
        name: str,
        finest: int = 1,
        stride: int | None = None,
        stages: int | None = None,
        **options: Any,
    ) -> None:
        import timm

        super().__init__()
        family = _family(name)
        options |= _ANY_SIZE.get(family, {}) | ({"out_indices": range(stages)} if stages else {})
        if stride and family not in (*_ANY_SIZE, "vgg"):
            options["output_stride"] = stride
        model: Any = timm.create_model(name, features_only=True, **options)
        self.model = model
        if stride and family == "vgg":
            _dilate_vgg(self.model, stride)
        self.first = sum(own < finest for own in model.feature_info.reduction())
        self.widths: list[int] = model.feature_info.channels()[self.first :]
        self.channels_last = getattr(self.model, "output_fmt", None) == "NHWC"

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = self.model(x)[self.first :]
        return [own.permute(0, 3, 1, 2) for own in maps] if self.channels_last else maps


def _dilate_vgg(vgg: nn.Module, stride: int) -> None:
    reached = 1
    for layer in vgg.modules():
        if isinstance(layer, nn.MaxPool2d) and (reached := 2 * reached) > stride:
            layer.kernel_size, layer.stride, layer.padding = 3, 1, 1
        elif isinstance(layer, nn.Conv2d) and reached > stride:
            layer.dilation = layer.padding = (reached // stride,) * 2


class WithHead(Segmenter):
    def __init__(self, encoder: Encoder, decoder: heads.Head) -> None:
        super().__init__()
        decoder.adapt(encoder)
        self.encoder, self.decoder = encoder, decoder

    @property
    def heads(self) -> nn.Module:
        return self.decoder.scores

    def decode(self, maps: list[Tensor], size: Sequence[int]) -> Tensor:
        return self.decoder(maps)


def on_encoder(
    head: str, encoder: str, num_classes: int, in_chans: int, pretrained: bool, **arguments: Any
) -> nn.Module:
    """`head` is one of `HEADS`, and `encoder` a timm name."""
    import timm

    shared: Any = {"pretrained": pretrained, "in_chans": in_chans}
    if kind := heads.HEADS.get(head):
        maps = Encoder(encoder, kind.finest, kind.stride, arguments.pop("stages", None), **shared)
        return WithHead(maps, kind(maps.widths, num_classes, **arguments))
    if head == "deeplab-v2":
        features = timm.create_model(
            encoder, features_only=True, output_stride=8, out_indices=(3, 4), **shared
        )
        return DeepLabV2(features, num_classes, **arguments)

    import segmentation_models_pytorch as smp

    arguments = _ANY_SIZE.get(_family(encoder), {}) | arguments
    name, weights = head.replace("-", "").replace("+", "plus"), pretrained or None
    if head == "dpt":
        arguments = {"dynamic_img_size": True} | arguments
    model: Any = smp.create_model(
        name,
        f"tu-{encoder}",
        weights,
        in_chans,
        num_classes,
        **arguments,
    )
    if head == "dpt":  # It halves its grid of patches once more.
        return PaddedDPT(model, 2 * model.encoder.output_stride)
    return Padded(model, model.encoder.output_stride)
