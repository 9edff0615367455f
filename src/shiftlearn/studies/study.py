"""What a study is: methods, data, splits and the axes to vary."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import yaml
from jsonargparse import ArgumentError, ArgumentParser

from shiftlearn.data import Data
from shiftlearn.errors import InputError, require, unknown
from shiftlearn.methods import Method
from shiftlearn.methods.loading import find
from shiftlearn.settings import Settings, defaults, plain

T = TypeVar("T")
SECTIONS = ("model", "data", "trainer")


@dataclass
class Study:
    """Settings go by their flags' names, such as `data.mismatch` or `model.views.shift`.

    Args:
        methods: Names, class paths or classes. As a mapping, each has `model.*` settings of its
            own, and a `class` where the name is only a label.
        baseline: The method that the others are compared with. It is added if it is not listed.
        data: A data config file, or the name of a DataModule.
        seeds: How many splits. Split `s` has `s` as the run's seed and as `data.split_seed`.
        settings: Shared by every run. A `model.*` setting goes to the methods that take it.
        vary: The values of each axis. Every combination is run.
        folds: The folds of cross-validation, for data without a test role.
        control: Whether to repeat runs with the foreign images deleted, where they are known.
        tune: For each `model.*` setting to tune, a list, or `low`, `high` and optionally `log`.
        trials: Each method's tuning runs per split. The best on `val` is the one reported.
        output: The study's folder. Running again continues there.
        workers: Runs at a time. By default one per GPU, or else per core. 0 stays in this process.
        cluster: Arguments for submitit's `update_parameters`, to run on Slurm.
        wandb: A Weights & Biases project to log to.
    """

    methods: list[Any] | dict[str, Settings | None] = field(default_factory=list)
    data: str = "ClassificationData"
    seeds: int = 5
    settings: Settings = field(default_factory=dict)
    vary: dict[str, list[Any]] = field(default_factory=dict)
    folds: int = 5
    control: bool = True
    tune: Settings = field(default_factory=dict)
    trials: int = 8
    output: str | Path = "study"
    workers: int | None = None
    cluster: Settings | None = None
    wandb: str | None = None
    baseline: str = "Supervised"

    @classmethod
    def read(cls, path: str | Path) -> "Study":
        """From YAML. A data config's path is relative to the study's file."""
        content = _read_yaml(path)
        for key in set(content) - (known := {f.name for f in fields(cls)}):
            raise unknown(f"key in {path},", str(key), known)
        if (beside := Path(path).parent / str(content.get("data"))).is_file():
            content["data"] = str(beside)
        return make(cls, content, str(path))

    def entries(self) -> dict[str, tuple[type[Method], Settings]]:
        """Each method's class and own settings, the baseline first."""
        listed = self.methods
        if not isinstance(listed, dict):
            listed = {getattr(method, "__name__", method): {"class": method} for method in listed}
        require(set(listed) - {self.baseline}, "Name the methods to compare, with --methods.")
        entries = {}
        for name, own in ({self.baseline: None} | listed).items():
            own = dict(own or {})
            entries[name] = find(Method, own.pop("class", name)), own
            for key in own:
                require(
                    key.startswith("model."), f"{name} may have only model.* settings, not {key}."
                )
        return entries

    def data_settings(self) -> tuple[type[Data], Settings]:
        if not self.data.endswith((".yaml", ".yml")):
            return find(Data, self.data), {}
        section = _read_yaml(self.data).get("data")
        require(isinstance(section, dict), f"{self.data} has no `data` section.")
        arguments = {f"data.{k}": v for k, v in section.get("init_args", {}).items()}  # type: ignore[union-attr]
        return find(Data, section.get("class_path", "ClassificationData")), arguments  # type: ignore[union-attr]

    def cells(self) -> Iterator[Settings]:
        for values in product(*self.vary.values()):
            yield dict(zip(self.vary, values, strict=True))

    def check(self) -> None:
        require(self.seeds > 0 and self.trials > 0, "seeds and trials must be positive.")
        require(
            self.folds > 1 and all(self.vary.values()), "folds is under 2, or an axis is empty."
        )
        require(all(key.startswith("model.") for key in self.tune), "Only model.* can be tuned.")
        classes = [cls for cls, _ in self.entries().values()]
        for key in (*self.settings, *self.vary, *self.tune):
            require(
                key.partition(".")[0] in SECTIONS, f"{key} is not a model, data or trainer setting."
            )
            if key.startswith("model.") and not any(takes(cls, key) for cls in classes):
                raise unknown("setting", key, {f"model.{k}" for c in classes for k in defaults(c)})


def _read_yaml(path: str | Path) -> Settings:
    try:
        content = yaml.safe_load(Path(path).read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    require(isinstance(content, dict), f"{path} does not hold keys and values.")
    return content


def takes(cls: type, key: str) -> bool:
    return key.split(".")[1] in defaults(cls)


def section(settings: Mapping[str, Any], name: str) -> Settings:
    return {k.removeprefix(f"{name}."): v for k, v in settings.items() if k.startswith(f"{name}.")}


@cache
def _parser(cls: type) -> ArgumentParser:
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(cls, "x", fail_untyped=False)
    return parser


def make(cls: type[T], settings: Settings, where: str = "") -> T:
    """An instance, with each value checked and converted as on the command line."""
    parser = _parser(cls)  # type: ignore[arg-type]
    texts = {k: v if isinstance(v, str) else json.dumps(plain(v)) for k, v in settings.items()}
    try:
        parsed = parser.parse_args([f"--x.{key}={text}" for key, text in texts.items()])
    except ArgumentError as error:
        raise InputError(f"{where or cls.__name__}: {str(error).replace('x.', '', 1)}") from None
    return parser.instantiate_classes(parsed).x
