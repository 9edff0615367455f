"""The wrapper around any network."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from shiftlearn.compiling import compilable, compiling
from shiftlearn.errors import require
from shiftlearn.networks.normalisation import Normaliser


def resize(maps: Tensor, size: Sequence[int], corners: bool = False) -> Tensor:
    if tuple(maps.shape[2:]) == tuple(size):
        return maps
    return F.interpolate(maps, tuple(size), mode="bilinear", align_corners=corners)


def pooled(maps: Tensor, size: Sequence[int]) -> Tensor:
    if tuple(maps.shape[2:]) == tuple(size):
        return maps
    return F.adaptive_avg_pool2d(maps, (size[0], size[1]))


def initialised_again(module: nn.Module, without: nn.Module | None = None) -> nn.Module:
    """A copy with new random weights, less one of its parts."""
    module = deepcopy(module, {id(without): nn.Identity()} if without is not None else {})
    for layer in module.modules():
        getattr(layer, "reset_parameters", lambda: None)()
    return module


class Segmenter(nn.Module):
    """A body in two halves, for the methods that work on what passes between them."""

    encoder: nn.Module

    def encode(self, x: Tensor) -> list[Tensor]:
        """Feature maps, fine to coarse."""
        return self.encoder(x)

    def decode(self, maps: list[Tensor], size: Sequence[int]) -> Tensor | list[Tensor]:
        """Logits at any resolution, for images of this size."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor | list[Tensor]:
        return self.decode(self.encode(x), x.shape[2:])


def _as_levels(out: Any, images: Tensor) -> list[Tensor]:
    out = [out] if isinstance(out, Tensor) else out.values() if isinstance(out, Mapping) else out
    # Softmax would copy channels-last logits at each use, and after resizing they are larger.
    levels = [logits.to(images.dtype).contiguous() for logits in out]
    return [resize(logits, images.shape[2:]) if logits.ndim == 4 else logits for logits in levels]


@compilable
def _decoded(decoder: Segmenter, maps: list[Tensor], images: Tensor) -> list[Tensor]:
    return _as_levels(decoder.decode(maps, images.shape[2:]), images)


class Network(nn.Module):
    """Takes images in [0, 1] and returns logits of the same precision, also under autocast.

    Args:
        normalise: The input layer.
        body: Any module from normalised images to logits, (N, C) or (N, C, h, w). It may return
            a list or a dictionary instead, with the main logits first and auxiliary ones after.
        noise: The deviation of Gaussian noise added after normalisation, in training.
    """

    def __init__(self, normalise: Normaliser, body: nn.Module, noise: float = 0.0) -> None:
        super().__init__()
        self.normalise, self.body, self.noise = normalise, body, noise
        self.branches = nn.ModuleDict()
        """A method's further heads. Here they are trained and averaged with the network."""
        self.level_count = 1
        self.map_widths: list[int] | None = None
        """None for a classifier, and empty for a segmenter that is no `Segmenter`."""
        self.input_size: tuple[int, int] | None = None
        """A classifier's images are resized to this, after the views."""
        self.frozen = False

    @compilable
    def levels(self, images: Tensor) -> list[Tensor]:
        """The main logits and any auxiliary ones. Maps come at the images' size."""
        return self.from_normalised(self.normalise(images))

    @compilable
    def from_normalised(self, x: Tensor) -> list[Tensor]:
        return _as_levels(self.body(self._prepared(x)), x)

    def _prepared(self, x: Tensor) -> Tensor:
        if self.training and self.noise:
            x = x + self.noise * torch.randn_like(x)
        if self.input_size and x.shape[2:] != self.input_size:
            x = F.interpolate(x, self.input_size, mode="bicubic", antialias=True)  # As Pillow.
        return x.contiguous(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        return self.levels(images)[0]

    @cached_property
    def head(self) -> nn.Linear | nn.Conv2d:
        """The last linear or convolutional layer."""
        layers = [m for m in self.body.modules() if isinstance(m, nn.Linear | nn.Conv2d)]
        require(layers, "This needs the network's features, and it has no Linear or Conv2d head.")
        return layers[-1]

    @property
    def width(self) -> int:
        """How many features the head takes."""
        return self.head.weight.shape[1]

    def backbone_parameters(self) -> list[nn.Parameter]:
        """Those of the body's `encoder`, or else all but the head's."""
        if isinstance(encoder := getattr(self.body, "encoder", None), nn.Module):
            return list(encoder.parameters())
        head = set(self.head.parameters())
        return [p for p in self.body.parameters() if p not in head]

    def output_keys(self) -> set[str]:
        """The state's keys whose first dimension is the classes."""
        head = set(getattr(self.body, "heads", self.head).parameters())
        return {key for key, p in self.named_parameters(remove_duplicate=False) if p in head}

    def freeze_backbone(self) -> None:
        """Keep its weights, and its batch-norm statistics too."""
        for parameter in self.backbone_parameters():
            parameter.requires_grad_(False)
        self.frozen = True
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.frozen:
            getattr(self.body, "encoder", self.body).eval()
        return self

    @contextmanager
    def recording(self) -> Iterator[list[Tensor]]:
        """A list that receives the head's input at each pass."""
        inputs: list[Tensor] = []
        with compiling(False), self._hook(inputs):
            yield inputs

    def _hook(self, inputs: list[Tensor]) -> RemovableHandle:
        return self.head.register_forward_pre_hook(lambda _, args: inputs.append(args[0]))

    @compilable
    def _hooked(self, images: Tensor) -> Tensor:
        """`forward`, compiled apart from the passes that have no hook."""
        return self(images)

    def with_features(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """A classifier's logits, and the (N, D) features that its head computed them from."""
        inputs: list[Tensor] = []
        with self._hook(inputs):
            logits = self._hooked(images)
        return logits, inputs[-1].flatten(1).to(images.dtype)

    # The network in two halves. A classifier's second half is its head.

    def encode(self, images: Tensor) -> list[Tensor]:
        """A segmenter's feature maps, fine to coarse, or a classifier's features alone."""
        if isinstance(self.body, Segmenter):
            return self._maps(self.body, images)
        return [self.with_features(images)[1]]

    @compilable
    def _maps(self, body: Segmenter, images: Tensor) -> list[Tensor]:
        return body.encode(self._prepared(self.normalise(images)))

    def decode(self, maps: list[Tensor], images: Tensor, decoder: Any = None) -> list[Tensor]:
        """`levels`, from the encoded images, by the network's own decoder or by another."""
        if isinstance(self.body, Segmenter):
            return _decoded(decoder or self.body, maps, images)
        head = decoder or self.head
        return _as_levels(F.linear(maps[-1], head.weight.flatten(1), head.bias), images)

    def another_decoder(self) -> nn.Module:
        if self.widths and isinstance(self.body, Segmenter):
            return initialised_again(self.body, without=self.body.encoder)
        return initialised_again(self.head)

    @property
    def widths(self) -> list[int]:
        """The channels of what `encode` returns."""
        require(
            self.map_widths != [],
            "This method needs the network's feature maps. Use a built-in network, or subclass "
            "shiftlearn.networks.Segmenter.",
        )
        return self.map_widths or [self.width]
