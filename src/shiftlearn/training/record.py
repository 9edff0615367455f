"""What a checkpoint says about its run: plain values under one key, safe to read from anyone."""

import pickle
import platform
import zipfile
from dataclasses import asdict
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from lightning.pytorch.loggers import WandbLogger

from shiftlearn.errors import InputError, require
from shiftlearn.settings import Settings, names_a_class, plain

if TYPE_CHECKING:
    from shiftlearn.methods import Method

KEY = "shiftlearn"
FORMAT = 1
_PACKAGES = "shiftlearn torch lightning torchmetrics torchvision kornia timm numpy pillow".split()


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:  # Run from a source tree.
            found[package] = "unknown"
    return found


def config(method: "Method") -> Settings:
    """The run as a config file for `shiftlearn fit`."""
    trainer, typed = method.trainer, method.command_line
    sections = {"model": method.spec(), "data": method.data.spec()}
    for name, spec in sections.items():
        for key, value in spec["init_args"].items():
            if (
                names_a_class(value) and typed
            ):  # Only the command line knows that object's arguments.
                spec["init_args"][key] = typed[name]["init_args"].get(key, value)
    resolved = {
        "max_steps": method.total_steps,
        "precision": trainer.precision,
        "devices": trainer.num_devices,
        "default_root_dir": Path(trainer.default_root_dir).absolute(),
        "gradient_clip_val": trainer.gradient_clip_val,
        "gradient_clip_algorithm": getattr(trainer.gradient_clip_algorithm, "value", None),
    }
    for callback in trainer.checkpoint_callbacks:
        resolved |= getattr(callback, "settings", {})
    trainer_section = typed.get("trainer", {}) | plain(resolved)
    return {"seed_everything": method.seed, **sections, "trainer": trainer_section}


def describe(method: "Method") -> Settings:
    return {
        "format": FORMAT,
        "config": config(method),
        "data": asdict(method.description),
        "versions": versions(),
        "wandb_id": next((w.version for w in method.loggers if isinstance(w, WandbLogger)), None),
    }


def of(checkpoint: object, name: object = "The file") -> Settings:
    """The record in a loaded checkpoint."""
    record = checkpoint.get(KEY) if isinstance(checkpoint, dict) else None
    if not isinstance(record, dict) or not {"format", "config", "data"} <= set(record):
        raise InputError(f"{name} is not a shiftlearn checkpoint.")
    require(record["format"] == FORMAT, f"{name} is from a newer shiftlearn. Upgrade to open it.")
    return record


def find(path: str | Path) -> Path:
    """The checkpoint at `path`, which may be a run's folder."""
    path = Path(path).expanduser()
    path = path / "last.ckpt" if path.is_dir() else path
    require(path.is_file(), f"The checkpoint {path} does not exist.")
    return path


def read(path: str | Path) -> dict[str, Any]:
    """Load tensors and plain values only, so that the file can run no code."""
    path = find(path)
    require(zipfile.is_zipfile(path), f"{path} is truncated, or is not a checkpoint.")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(f"{path} is damaged or holds code, so it was not loaded.") from None
    except (RuntimeError, OSError, EOFError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    of(checkpoint, path)
    return checkpoint
