"""From a name, a class path or a module to a `Network` that fits the data."""

import inspect
import pkgutil
import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook

from shiftlearn.data import Description
from shiftlearn.errors import InputError, downloading, require, unknown
from shiftlearn.networks.classifiers import CNN13, FastCNN, SmallCNN, WideResNet
from shiftlearn.networks.encoders import HEADS, head_named, on_encoder
from shiftlearn.networks.heap import keep_freed_memory
from shiftlearn.networks.network import Network, Segmenter, initialised_again
from shiftlearn.networks.normalisation import Fixed, Normalisation, Normaliser, normaliser
from shiftlearn.networks.segmenters import SmallUNet

Factory = Callable[..., nn.Module]

OURS: dict[str, Factory] = {
    "small-cnn": SmallCNN,
    "fast-cnn": FastCNN,
    "cnn-13": CNN13,
    "small-unet": SmallUNet,
}
DEFAULTS = {"classification": "small-cnn", "segmentation": "small-unet"}
SMALLEST_PRETRAINED_SIDE = 112


def _ours(name: str) -> Factory | None:
    if match := re.fullmatch(r"wrn-(\d+)-(\d+)", name.lower()):
        return partial(WideResNet, depth=int(match[1]), widen=int(match[2]))
    return OURS.get(name.lower())


def _on_timm(name: str) -> tuple[str, str] | None:
    """The head, empty for a classifier, and the timm name."""
    import timm  # Slow to import.

    typed, _, encoder = name.rpartition("/")
    head = typed and head_named(typed)
    return (head, encoder) if timm.is_model(encoder) and head is not None else None


def is_built_in(name: str) -> bool:
    """Whether building this name imports none of the user's code."""
    return bool(_ours(name) or _on_timm(name))


@dataclass
class Architecture:
    """The network settings of `Method`, which documents them."""

    network: str | nn.Module | None
    arguments: dict[str, Any] | None
    weights: bool | None
    input_size: int | None
    normalisation: Normalisation
    noise: float

    @property
    def pretrained(self) -> bool:
        if self.weights is not None or not isinstance(self.network, str):
            return bool(self.weights)
        return "." in self.network and bool(_on_timm(self.network))

    def build(self, data: Description, download: bool = True, anew: bool = False) -> Network:
        """A new network.

        Args:
            data: What it must fit.
            download: Whether to fetch pretrained weights, or leave them to a checkpoint.
            anew: Whether a module from the user is copied and initialised again.
        """
        keep_freed_memory()
        chosen = DEFAULTS[data.task] if self.network is None else self.network
        name = chosen if isinstance(chosen, str) else type(chosen).__name__
        normalise: Normaliser | None = None
        height, width = self._input_size(name, data)
        files, data = data, replace(data, height=height, width=width)
        try:
            if isinstance(chosen, nn.Module):
                body = initialised_again(chosen) if anew else chosen
            elif factory := _ours(name):
                require(not self.pretrained, f"{name} has no pretrained weights.")
                body = _construct(factory, data, self.arguments or {})
            elif parts := _on_timm(name):
                body, normalise = self._from_timm(*parts, data, download)
            else:
                body = _construct(_users(name), data, self.arguments or {})
        except InputError:
            raise
        except (
            TypeError,
            ValueError,
            RuntimeError,
            OSError,
            AttributeError,
            AssertionError,
        ) as error:
            raise InputError(f"Cannot build the network {name}: {error}") from None
        network = Network(
            normalise or normaliser(self.normalisation, files.shape), body, self.noise
        )
        network.input_size = (height, width) if data.shape != files.shape else None
        _try(network, name, files)
        return network.to(memory_format=torch.channels_last)

    def _input_size(self, name: str, data: Description) -> tuple[int, int]:
        """Pretrained classifiers do badly on tiny images, and transformers want whole patches."""
        if data.task != "classification":
            require(not self.input_size, "In segmentation, set --data.image_size, not input_size.")
        if data.task != "classification" or not (self.input_size or self.pretrained):
            return data.height, data.width
        longest = max(data.height, data.width)
        scale = (self.input_size or max(SMALLEST_PRETRAINED_SIDE, longest)) / longest
        patch = int(found[1]) if (found := re.search(r"patch(\d+)", name)) else 1
        height, width = (
            patch * max(1, round(s * scale / patch)) for s in (data.height, data.width)
        )
        return height, width

    def _from_timm(
        self, head: str, name: str, data: Description, download: bool
    ) -> tuple[nn.Module, Normaliser | None]:
        import timm

        config: Any = timm.get_pretrained_cfg(name)
        arguments: dict[str, Any] = {
            "pretrained": self.pretrained and download,
            "num_classes": len(data.classes),
            "in_chans": 3 if self.pretrained else data.channels,
        }
        if config.fixed_input_size and not head:
            arguments["img_size"] = data.height, data.width
        create: Factory = partial(on_encoder, head) if head else timm.create_model
        with downloading(name, f"train from scratch: --model.network {DEFAULTS[data.task]}"):
            body = create(name, **(self.arguments or {}) | arguments)
        # Three means also turn a grey image into the colour one that the weights expect.
        return body, Fixed(config.mean, config.std) if self.pretrained else None


def _try(network: Network, name: str, data: Description) -> None:
    """Find a mismatch with the data now, not at the first step."""
    dense = data.task == "segmentation"
    size = (min(data.height, 128), min(data.width, 128)) if dense else (data.height, data.width)
    modes = {module: module.training for module in network.modules()}
    mend = nullcontext() if dense else register_module_forward_hook(_avoid_lone_column_stride)
    try:
        with torch.no_grad(), mend:
            images = torch.zeros(2, data.channels, *size)
            levels = network.cpu().eval().levels(images)
            maps = network.encode(images) if isinstance(network.body, Segmenter) else []
    except (RuntimeError, ValueError, AssertionError, AttributeError) as error:
        raise InputError(
            f"The network {name} cannot turn images of {data.height} x {data.width} x "
            f"{data.channels} into logits: {error}"
        ) from None
    for module, training in modes.items():
        module.training = training
    require(
        levels[0].ndim == (4 if dense else 2),
        f"{name} is no network for {data.task}. Try {'unet/resnet18' if dense else 'resnet18'}.",
    )
    require(
        levels[0].shape[1] == len(data.classes),
        f"The network {name} gives {levels[0].shape[1]} logits, and the data has "
        f"{len(data.classes)} classes.",
    )
    network.level_count = len(levels)
    network.map_widths = [own.shape[1] for own in maps] if dense else None


def _avoid_lone_column_stride(layer: nn.Module, inputs: tuple[Tensor, ...], _: object) -> None:
    """oneDNN's bf16 weight gradient is garbage for a strided convolution over a single column.

    Deep networks reach one on small images. Where it fits just once, its stride changes nothing.
    """
    if isinstance(layer, nn.Conv2d) and inputs[0].shape[3] == 1:
        padding = layer.padding[1]
        if isinstance(padding, int) and 2 * padding + 1 == layer.kernel_size[1]:
            layer.stride = (layer.stride[0], 1)


def _construct(factory: Factory, data: Description, arguments: dict[str, Any]) -> nn.Module:
    """Call the factory with those facts about the data that it names."""
    facts = {
        "num_classes": len(data.classes),
        "in_chans": data.channels,
        "in_channels": data.channels,
        "img_size": (data.height, data.width),
    }
    accepted = inspect.signature(factory).parameters
    return factory(**{key: facts[key] for key in facts if key in accepted} | arguments)


def _users(path: str) -> Factory:
    import timm

    hint = "Give small-cnn, wrn-28-2, a timm name, HEAD/ENCODER or a class path."
    if "/" in path:
        head, _, encoder = path.rpartition("/")
        if timm.is_model(encoder):
            raise unknown("segmentation head", head, HEADS)
        raise unknown("encoder", encoder, timm.list_models(), "It must be a timm name.")
    if "." not in path:
        raise unknown("network", path, [*OURS, "wrn-28-2", *timm.list_models()], hint)
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the network {path}: {error}. {hint}") from None
