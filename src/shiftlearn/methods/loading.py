"""A trained method from a checkpoint. Names in the file resolve to built-ins only."""

import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from shiftlearn.data import Data, Description
from shiftlearn.errors import InputError, require, unknown
from shiftlearn.methods.base import Method
from shiftlearn.networks import is_built_in
from shiftlearn.settings import Settings, class_name, names_a_class
from shiftlearn.training import record

T = TypeVar("T")


def built_ins(base: type[T]) -> dict[str, type[T]]:
    """shiftlearn's own subclasses of `base`, by name."""
    found: dict[str, type[T]] = {}
    for child in base.__subclasses__():
        if child.__module__.startswith("shiftlearn."):
            found |= {} if vars(child).get("abstract") else {child.__name__: child}
            found |= built_ins(child)
    return found


def find(base: type[T], name: str | type[T]) -> type[T]:
    """A built-in by name, or the user's subclass by class path."""
    if not isinstance(name, str):
        return name
    if "." not in name:
        if name not in (known := built_ins(base)):
            raise unknown(base.__name__.lower(), name, known)
        return known[name]
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import {name}: {error}") from None
    require(isinstance(found, type) and issubclass(found, base), f"{name} is no {base.__name__}.")
    return found


def saved_class(spec: Settings, base: type[T], flag: str) -> type[T]:
    name = spec["class_path"]
    if name not in (known := built_ins(base)):
        raise InputError(
            f"The checkpoint was made with {name}, and a checkpoint may not import code. "
            f"If you trust that class, name it: {flag} {name}, or pass it to `load` in Python."
        )
    return known[name]


def saved_arguments(spec: Settings, cls: type[Method], given: Settings) -> Settings:
    """The saved arguments that the caller did not give, with groups such as `views` merged."""
    name = spec["class_path"]
    require(
        name.rpartition(".")[2] == cls.__name__,
        f"The checkpoint holds a {name}, not a {class_name(cls)}.",
    )
    arguments: Settings = {}
    for key, value in spec["init_args"].items():
        if key in given:
            if isinstance(value, dict) and isinstance(given[key], dict):
                merged = value | given[key]
                arguments |= {} if names_a_class(merged) else {key: merged}
            continue
        foreign = key == "network" and isinstance(value, str) and not is_built_in(value)
        require(
            not (foreign or names_a_class(value)),
            f"The checkpoint's {key} is {value}, and a checkpoint may not import code. "
            f"If you trust it, give it again: --model.{key}, or {key}= in Python.",
        )
        arguments[key] = value
    return arguments


def load(
    path: str | Path,
    method: type[Method] | None = None,
    ensemble: Sequence[str | Path] = (),
    **overrides: Any,
) -> Method:
    """The method in a checkpoint or run folder, on the CPU and in evaluation mode.

    Args:
        path: The checkpoint, or its run's folder.
        method: The method's class, if it is your own.
        ensemble: Further checkpoints, whose probabilities are averaged with this one's.
        overrides: Arguments that replace the saved ones, such as your own `network`.
    """
    checkpoint = record.read(path)
    saved = record.of(checkpoint)
    spec = saved["config"]["model"]
    method = method or saved_class(spec, Method, "--model")
    loaded = method(**overrides | saved_arguments(spec, method, overrides))
    loaded.build_for(Description(**saved["data"]), fresh=False)
    loaded.load_state_dict(checkpoint["state_dict"])
    data = saved["config"]["data"]
    if loaded.task == "classification" and (cls := built_ins(Data).get(data["class_path"])):
        loaded.trained_on = cls(**plain_arguments(data))
    add_peers(loaded, ensemble)
    return loaded.eval()


def plain_arguments(spec: Settings) -> Settings:
    """The saved arguments that name no code."""
    return {key: value for key, value in spec["init_args"].items() if not names_a_class(value)}


def add_peers(method: Method, paths: Sequence[str | Path]) -> None:
    """Load checkpoints that vote with the method. They may be of its own class, or built-ins."""
    own = method.description
    for path in paths:
        name = record.of(record.read(path))["config"]["model"]["class_path"]
        peer = load(path, type(method) if name == class_name(type(method)) else None)
        other = peer.description
        require(
            (other.task, other.classes, other.shape) == (own.task, own.classes, own.shape),
            f"{path} cannot join the ensemble: it does {other.task} into {other.classes} at "
            f"{other.shape}, not {own.task} into {own.classes} at {own.shape}.",
        )
        method.peers.append(peer)
