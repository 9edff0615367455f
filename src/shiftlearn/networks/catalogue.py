"""From a name, a class path or a module to a `Network` that fits the data."""

import inspect
import pkgutil
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook

from shiftlearn.data import Description
from shiftlearn.errors import InputError, require, unknown
from shiftlearn.networks.classifiers import CNN13, SmallCNN, WideResNet
from shiftlearn.networks.network import Network
from shiftlearn.networks.normalisation import Fixed, Normalisation, Normaliser, normaliser

Factory = Callable[..., nn.Module]

OURS: dict[str, Factory] = {"small-cnn": SmallCNN, "cnn-13": CNN13}


def _ours(name: str) -> Factory | None:
    if match := re.fullmatch(r"wrn-(\d+)-(\d+)", name.lower()):
        return partial(WideResNet, depth=int(match[1]), widen=int(match[2]))
    return OURS.get(name.lower())


def _in_timm(name: str) -> bool:
    import timm  # Slow to import.

    return timm.is_model(name)


def is_built_in(name: str) -> bool:
    """Whether building this name imports none of the user's code."""
    return bool(_ours(name)) or _in_timm(name)


@dataclass
class Architecture:
    """The network settings of `Method`, which documents them."""

    network: str | nn.Module
    arguments: dict[str, Any]
    pretrained: bool | None
    normalisation: Normalisation
    noise: float

    def build(self, data: Description, download: bool = True) -> Network:
        """A new network. Without `download`, pretrained weights are left to a checkpoint."""
        normalise: Normaliser | None = None
        try:
            if isinstance(self.network, nn.Module):
                body = self.network
            elif factory := _ours(self.network):
                require(not self.pretrained, f"{self.network} has no pretrained weights.")
                body = _construct(factory, data, self.arguments)
            elif _in_timm(self.network):
                body, normalise = self._from_timm(self.network, data, download)
            else:
                body = _construct(_users(self.network), data, self.arguments)
        except InputError:
            raise
        except (TypeError, ValueError, RuntimeError, OSError) as error:
            raise InputError(f"Cannot build the network {self.name}: {error}") from None
        network = Network(normalise or normaliser(self.normalisation, data.shape), body, self.noise)
        self._try(network, data)
        return network.to(memory_format=torch.channels_last)

    @property
    def name(self) -> str:
        return self.network if isinstance(self.network, str) else type(self.network).__name__

    def _from_timm(
        self, name: str, data: Description, download: bool
    ) -> tuple[nn.Module, Normaliser | None]:
        import timm

        pretrained = "." in name if self.pretrained is None else self.pretrained
        create = partial(
            timm.create_model,
            name,
            pretrained=pretrained and download,
            num_classes=len(data.classes),
            in_chans=3 if pretrained else data.channels,
        )
        config: Any = timm.get_pretrained_cfg(name)
        sized: dict[str, Any] = (
            {"img_size": (data.height, data.width)} if config.fixed_input_size else {}
        )
        body = create(**(sized | self.arguments))
        # Three means also turn a grey image into the colour one that the weights expect.
        return body, Fixed(config.mean, config.std) if pretrained else None

    def _try(self, network: Network, data: Description) -> None:
        """Find a mismatch with the data now, not at the first step."""
        images = torch.zeros(2, data.channels, data.height, data.width)
        modes = {module: module.training for module in network.modules()}
        try:
            with torch.no_grad(), register_module_forward_hook(_avoid_lone_column_stride):
                logits: Tensor = network.cpu().eval()(images)
        except (RuntimeError, ValueError, AssertionError, AttributeError) as error:
            raise InputError(
                f"The network {self.name} cannot turn images of {data.height} x {data.width} x "
                f"{data.channels} into logits: {error}"
            ) from None
        for module, training in modes.items():
            module.training = training
        require(
            logits.shape == (2, len(data.classes)),
            f"The network {self.name} gives {tuple(logits.shape[1:])} outputs per image, and the "
            f"data has {len(data.classes)} classes.",
        )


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

    hint = "Give small-cnn, cnn-13, wrn-28-2, a timm name or a class path."
    if "." not in path:
        raise unknown("network", path, [*OURS, "wrn-28-2", *timm.list_models()], hint)
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the network {path}: {error}. {hint}") from None
