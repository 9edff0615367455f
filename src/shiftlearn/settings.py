"""An object's constructor arguments as plain values, for config files and checkpoints."""

import dataclasses
import inspect
import os
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import numpy as np
from jsonargparse import ArgumentParser

Settings = dict[str, Any]


class Configurable:
    """Remembers its constructor's arguments, so that a subclass has nothing to call."""

    _arguments: tuple[tuple[Any, ...], Settings]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        object.__setattr__(self, "_arguments", (args, kwargs))
        return self

    def settings(self) -> Settings:
        """Every argument, defaults included, so that a later change of default alters no run."""
        args, kwargs = self._arguments
        cls = type(self)
        names = list(inspect.signature(cls.__init__).parameters)[1:]
        usual, given = defaults(cls), dict(zip(names, args, strict=False)) | kwargs
        groups = {
            key: usual[key] | own
            for key, own in given.items()
            if isinstance(own, dict) and isinstance(usual.get(key), dict)
        }
        return plain(usual | given | groups)

    def replace(self, **changes: Any) -> Self:
        """A new object from the same arguments, but for `changes`."""
        args, kwargs = self._arguments
        return type(self)(*args, **(kwargs | changes))

    def spec(self) -> Settings:
        """The object as LightningCLI writes it."""
        return {"class_path": class_name(type(self)), "init_args": self.settings()}


def _defaults(cls: type) -> Settings:
    parser = ArgumentParser()
    parser.add_class_arguments(cls, fail_untyped=False)
    return parser.get_defaults(skip_validation=True).as_dict()


defaults: Callable[[type], Settings] = cache(_defaults)
"""A constructor's defaults, with those of the parents that it passes `**kwargs` to."""


def class_name(cls: type) -> str:
    """A built-in's bare name, which survives a move of its file, or else the import path."""
    if cls.__module__.startswith("shiftlearn."):
        return cls.__name__
    return f"{cls.__module__}.{cls.__qualname__}"


def plain(value: Any) -> Any:
    """`value` in YAML's types. Any other object leaves only its class's name."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value) and type(value).__module__.startswith("shiftlearn."):
        return plain({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    return {"class_path": class_name(value if isinstance(value, type) else type(value))}


def names_a_class(value: Any) -> bool:
    if isinstance(value, dict):
        return "class_path" in value or any(map(names_a_class, value.values()))
    return isinstance(value, list) and any(map(names_a_class, value))


def grouped(cls: type, name: str, value: Any) -> Any:
    """An argument that is a dataclass. Given as a mapping, it changes the class's default."""
    if not isinstance(value, dict):
        return value
    signatures = (inspect.signature(parent.__init__).parameters for parent in cls.__mro__)  # type: ignore[misc]
    default = next(own[name].default for own in signatures if name in own)
    return dataclasses.replace(default, **value)
