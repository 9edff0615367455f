"""The run's folder and the files in it."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
import yaml
from lightning import Callback, Trainer
from lightning.pytorch.loggers import CSVLogger, WandbLogger

from shiftlearn import ranks
from shiftlearn.data import Role
from shiftlearn.errors import InputError
from shiftlearn.evaluation import report
from shiftlearn.evaluation.figures import to_pil
from shiftlearn.evaluation.scores import Findings, Picture, Scores
from shiftlearn.files.tables import write_table
from shiftlearn.training import record
from shiftlearn.training.checkpoints import HEADLINE
from shiftlearn.training.scoring import Scoring

if TYPE_CHECKING:
    from shiftlearn.methods import Method


class History(CSVLogger):
    """`metrics.csv`, whose rows also go into the checkpoints and the report."""

    def __init__(self, folder: Path, rows: list[dict[str, Any]]) -> None:
        super().__init__(folder, name="", version="")
        _ = self.experiment  # Opened later, it would warn that the folder is not empty.
        for row in rows:
            super().log_metrics(row, int(row["step"]))
        self.rows = rows

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        row: dict[str, Any] = {
            key: float(value) for key, value in metrics.items() if key != "epoch"
        }
        self.rows.append(row | {"step": step or 0})
        super().log_metrics(row, step)

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        pass  # They are in config.yaml.


class Run(Callback):
    """Makes a new folder for each `fit`, `validate` or `test`, and writes the results there."""

    def __init__(self, scoring: Scoring) -> None:
        self.scoring = scoring
        self._rows: list[dict[str, float]] = []
        self._summary: list[str] = []

    def state_dict(self) -> dict[str, Any]:
        return {"history": self._rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._rows = state_dict["history"]

    def setup(self, trainer: Trainer, method: "Method", stage: str) -> None:
        trainer.loggers = [logger for logger in trainer.loggers if not isinstance(logger, History)]
        self._rows, self._summary = [], []

    def on_fit_start(self, trainer: Trainer, method: "Method") -> None:
        self._open(trainer, method)
        for logger in trainer.loggers:
            logger.log_hyperparams(record.config(method))
        if trainer.is_global_zero:
            _write_json(method.run_folder / "split.json", method.data.roles.split, indent=None)
            counts = ", ".join(f"{n} {role}" for role, n in method.description.counts.items())
            print(f"Images: {counts}. Run folder: {method.run_folder}", flush=True)

    def on_train_end(self, trainer: Trainer, method: "Method") -> None:
        ranks.adopt_first(method.buffers())
        roles: list[Role] = [role for role in ("test", "val") if role in method.data.roles.sets]
        with _best_weights(method) as notes:
            scores = {role: self.scoring.score(method, role) for role in roles}
        for role, score in scores.items():
            metrics = {f"{role}/{name}": value for name, value in score.metrics.items()}
            for logger in trainer.loggers if role == "test" else ():
                logger.log_metrics(metrics, trainer.global_step)
        self._write_results(trainer, method, scores, notes)

    def on_validation_end(self, trainer: Trainer, method: "Method") -> None:
        if trainer.state.fn == "validate":
            self._open(trainer, method, "-validate")
            self._write_results(trainer, method, {"val": self.scoring.latest["val"]}, [])

    def on_test_end(self, trainer: Trainer, method: "Method") -> None:
        self._open(trainer, method, "-test")
        self._write_results(trainer, method, {"test": self.scoring.latest["test"]}, [])

    def teardown(self, trainer: Trainer, method: "Method", stage: str) -> None:
        if self._summary:
            print(*self._summary, sep="\n", flush=True)

    def _open(self, trainer: Trainer, method: "Method", suffix: str = "") -> None:
        root = Path(trainer.default_root_dir).absolute()
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{type(method).__name__}{suffix}"
        mine = new_folder(root, name) if trainer.is_global_zero else root
        folder = method.run_folder = ranks.collect(mine)[0]
        if trainer.state.fn == "fit":
            trainer.loggers = [*trainer.loggers, History(folder, self._rows)]
        if trainer.is_global_zero:
            config = yaml.safe_dump(record.config(method), sort_keys=False, allow_unicode=True)
            (folder / "config.yaml").write_text(config, encoding="utf-8")
            facts = {"versions": record.versions(), "data": asdict(method.data.description)}
            _write_json(folder / "run.json", facts)

    def _write_results(
        self, trainer: Trainer, method: "Method", scores: dict[Role, Scores], notes: list[str]
    ) -> None:
        data, folder = method.data.description, method.run_folder
        with torch.no_grad():
            found = method.findings(scores) if trainer.state.fn == "fit" else Findings()
        method.scores = scores
        method.metrics = found.metrics | {
            key: value
            for role, score in scores.items()
            for key, value in score.flat(role, data.classes).items()
        }
        if not trainer.is_global_zero:
            return
        _write_json(folder / "metrics.json", method.metrics)
        for name, table in found.tables.items():
            write_table(folder / name, *table)
        shown = next((score.galleries for score in scores.values()), {})
        _log_pictures(trainer, shown | found.galleries)
        notes, config = found.notes + method.data.roles.notes + notes, record.config(method)
        page = report.render(
            config, data, scores, self._rows, notes, found.galleries, record.versions()
        )
        (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
        headline = HEADLINE[data.task]
        self._summary = [
            f"{role} {headline}: {score.metrics[headline]:.1%}"
            for role, score in reversed(scores.items())
        ]
        self._summary += [*found.notes, f"Report: {folder / 'report.html'}"]


def new_folder(root: Path, name: str) -> Path:
    """A folder that did not exist, even if another process asks for the same name at once."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        for attempt in count(1):
            folder = root / (name if attempt == 1 else f"{name}-{attempt}")
            try:
                folder.mkdir()
            except FileExistsError:
                continue
            break
    except OSError as error:
        raise InputError(f"Cannot make a run folder in {root}: {error.strerror}.") from None
    return folder


def _log_pictures(trainer: Trainer, galleries: dict[str, list[Picture]]) -> None:
    for logger in trainer.loggers:
        for title, pictures in galleries.items():
            if pictures and isinstance(logger, WandbLogger):
                images = [to_pil(picture.image) for picture in pictures]
                logger.log_image(title, images, caption=[picture.caption for picture in pictures])


def _write_json(path: Path, value: object, indent: int | None = 2) -> None:
    path.write_text(json.dumps(value, indent=indent) + "\n")


@contextmanager
def _best_weights(method: "Method") -> Iterator[list[str]]:
    """Swap in the weights of `best.ckpt`, if the run kept one, and say so."""
    path = method.run_folder / "best.ckpt"
    if not path.exists():
        yield []
        return
    best, last = record.read(path), deepcopy(method.state_dict())
    method.load_state_dict(best["state_dict"])
    by = "the pool's SND" if best[record.KEY]["config"]["trainer"]["keep_best"] == "snd" else "val"
    yield [f"These scores are of best.ckpt, from step {best['global_step']}, chosen on {by}."]
    method.load_state_dict(last)
