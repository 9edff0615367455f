"""`fit`, `validate` and `test`: LightningCLI, with a checkpoint's settings as the defaults."""

import argparse
import logging
import warnings
from pathlib import Path
from typing import Any, NoReturn

import lightning
import yaml
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from shiftlearn.cli import common
from shiftlearn.data import Data, Description
from shiftlearn.errors import InputError, require, unknown
from shiftlearn.methods import Method
from shiftlearn.methods.loading import (
    add_peers,
    built_ins,
    plain_arguments,
    saved_arguments,
    saved_class,
)
from shiftlearn.settings import Settings, class_name
from shiftlearn.training import Trainer, record

CHATTER = ("\N{ELECTRIC LIGHT BULB}", "TPU available")
BASES: dict[str, type[Any]] = {"model": Method, "data": Data}
RESUMED = (
    "max_steps",
    "precision",
    "accelerator",
    "devices",
    "default_root_dir",
    "checkpoint_every",
    "keep_best",
    "gradient_clip_val",
    "gradient_clip_algorithm",
    "sync_batchnorm",
    "deterministic",
    "log_every_n_steps",
    "val_check_interval",
    "enable_progress_bar",
)
"""Trainer settings taken from a checkpoint. Loggers and callbacks name code, so they are not."""


class Parser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise InputError(message)  # Without the page of usage.


class TrainingCLI(LightningCLI):
    """Saved values go straight to the constructors. The parser would import what they name."""

    model: Method
    datamodule: Data

    def __init__(self, args: list[str]) -> None:
        self.saved: Settings = {}
        self.given: Settings = {}
        self.arguments = args
        super().__init__(
            Method,
            Data,
            subclass_mode_model=True,
            subclass_mode_data=True,
            trainer_class=Trainer,
            parser_class=Parser,
            parser_kwargs={"prog": "shiftlearn"},
            seed_everything_default=0,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        command = self.arguments[0]  # Building the others' parsers would only take time.
        return {command: super().subcommands()[command] | {"weights_only"}}

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        if self.arguments[0] != "fit":
            parser.add_argument("--ensemble", nargs="+", type=str, default=[], help=common.ENSEMBLE)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        command, flags = self.arguments[0], _peek(self.arguments)
        self.checkpoint = flags.ckpt_path
        self._parse(parser, flags)
        if not self.checkpoint and self.config[command].ckpt_path:  # From a config file.
            self.checkpoint = self.config[command].ckpt_path
            self._parse(parser, flags)
        require(
            command == "fit" or self.checkpoint, f"`{command}` needs --ckpt_path RUN/last.ckpt."
        )
        self.config[command].ckpt_path = None  # LightningCLI would import what the file names.

    def _parse(self, parser: LightningArgumentParser, flags: argparse.Namespace) -> None:
        command, *rest = self.arguments
        classes = {"data": "ClassificationData"}
        if self.checkpoint:
            self.checkpoint = record.find(self.checkpoint)
            self.saved = record.of(record.read(self.checkpoint))
            for section, base in BASES.items():
                spec = self.saved["config"][section]
                if spec["class_path"] in built_ins(base) or not (
                    vars(flags)[section] or flags.config
                ):
                    classes[section] = saved_class(spec, base, f"--{section}").__name__
        else:
            classes["model"] = "Auto"
        for section in BASES:
            if name := vars(flags)[section]:
                _check_name(section, name)
                if "{" not in name and not Path(name).is_file():
                    classes[section] = name  # So that its flags may come before it.
        args = [command, *(f"--{section}={name}" for section, name in classes.items()), *rest]
        self.config = parser.parse_args(args)
        if self.saved:
            self.given = parser.parse_args(args, defaults=False)[command].as_dict()

    def instantiate_trainer(self, **kwargs: Any) -> lightning.Trainer:
        command = self.arguments[0]
        if self.saved and command == "fit":
            saved, given = self.saved["config"]["trainer"], self.given.get("trainer", {})
            kwargs |= {key: saved[key] for key in RESUMED if key in saved and key not in given}
        text = self.parser.dump(self.config, skip_default=False, skip_validation=True)
        typed = yaml.safe_load(text)[command]
        self.typed = typed | {"trainer": typed["trainer"] | kwargs}
        try:
            return super().instantiate_trainer(**kwargs)
        except (ValueError, MisconfigurationException) as error:
            raise InputError(str(error)) from None

    def after_instantiate_classes(self) -> None:
        if self.saved:
            self._restore(self.saved["config"])
            self.config_init[self.arguments[0]].ckpt_path = str(self.checkpoint)
            add_peers(self.model, self.config[self.arguments[0]].get("ensemble") or [])
        self.model.command_line = self.typed

    def _restore(self, config: Settings) -> None:
        given = {section: self.given.get(section, {}).get("init_args", {}) for section in BASES}
        arguments = saved_arguments(config["model"], type(self.model), given["model"])
        self.model = self.model.replace(**arguments)
        self.model.build_for(Description(**self.saved["data"]), fresh=False)
        if config["data"]["class_path"] == class_name(type(self.datamodule)):
            kept = {
                k: v for k, v in plain_arguments(config["data"]).items() if k not in given["data"]
            }
            self.datamodule = self.datamodule.replace(**kept)


def _peek(args: list[str]) -> argparse.Namespace:
    """The few flags that decide how the others are read."""
    parser = argparse.ArgumentParser("shiftlearn", add_help=False, allow_abbrev=False)
    for names in (["--ckpt_path"], ["--model"], ["--data"], ["--config", "-c"]):
        parser.add_argument(*names)
    return parser.parse_known_args(args)[0]


def _check_name(section: str, name: str) -> None:
    known = built_ins(BASES[section])
    if name.isidentifier() and name not in known:
        raise unknown(f"--{section}", name, known)


def main(args: list[str]) -> None:
    warnings.filterwarnings("ignore", ".*smaller than the logging interval")  # The last step logs.
    warnings.filterwarnings("ignore", "Total length of `list`")  # There is no val role.
    warnings.filterwarnings("ignore", ".*module.s. in eval mode")  # A frozen backbone.
    for name in ("lightning.pytorch.utilities.rank_zero", "lightning.fabric.utilities.rank_zero"):
        logging.getLogger(name).addFilter(lambda entry: not entry.getMessage().startswith(CHATTER))
    TrainingCLI(args)
