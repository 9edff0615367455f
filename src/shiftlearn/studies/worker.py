"""Runs one job and leaves its result in a file."""

import json
import logging
import os
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from lightning import seed_everything

from shiftlearn.errors import ShiftlearnError
from shiftlearn.settings import Settings
from shiftlearn.studies.plan import Job
from shiftlearn.studies.study import make, section
from shiftlearn.training import Trainer
from shiftlearn.training.checkpoints import HEADLINE

Result = dict[str, Any]
"""`metrics`, `seconds`, `folder`, `tuned`, `classes`, `units` and `counts`; or else `error`."""


def result_path(output: Path, job: Job) -> Path:
    return output / "runs" / job.key / "result.json"


def read_result(output: Path, job: Job) -> Result | None:
    path = result_path(output, job)
    return json.loads(path.read_text()) if path.exists() else None


def write_result(output: Path, job: Job, result: Result) -> None:
    path = result_path(output, job)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".partial").write_text(json.dumps(result))
    path.with_suffix(".partial").replace(path)


def run(jobs: list[Job], output: Path, wandb: Settings | None) -> None:
    for job in jobs:
        root = result_path(output, job).parent
        try:
            with _quiet():
                result = _tune(job, root, wandb) if job.tune else _fit(job, {}, root, wandb)
        except Exception as error:
            known = isinstance(error, ShiftlearnError)
            result = {"error": str(error) if known else traceback.format_exc(limit=-3)}
        write_result(output, job, result)


@contextmanager
def _quiet() -> Iterator[None]:
    seed = os.environ.get("PL_GLOBAL_SEED")
    with quiet_logs(), redirect_stdout(None), warnings.catch_warnings(action="ignore"):
        try:
            yield
        finally:  # The caller's later runs keep their own seed.
            os.environ["PL_GLOBAL_SEED"] = seed or "0"


@contextmanager
def quiet_logs() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(max(before, logging.INFO))
    try:
        yield
    finally:
        logging.disable(before)


def _fit(job: Job, tuned: Settings, root: Path, wandb: Settings | None) -> Result:
    start, settings = time.perf_counter(), job.settings | tuned
    seed_everything(job.seed)
    method = make(job.method, section(settings, "model"))
    options: Settings = {"val_check_interval": 0.25} | section(settings, "trainer")
    options |= {"devices": 1, "enable_progress_bar": False, "default_root_dir": str(root)}
    if wandb:
        options["logger"] = _wandb_logger(job, root, **wandb)
    trainer = make(Trainer, options)
    try:
        trainer.fit(method, make(job.data, section(settings, "data")))
    finally:
        if wandb:
            trainer.loggers[0].experiment.finish()  # type: ignore[attr-defined]
    test = method.data.roles.sets["test"]
    return {
        "metrics": method.metrics,
        "headline": HEADLINE[method.task],
        "seconds": time.perf_counter() - start,
        "folder": str(method.run_folder.relative_to(root.parent.parent)),
        "tuned": tuned,
        "classes": method.description.classes,
        "units": test.units(),
        "counts": method.scores["test"].per_image.tolist(),
    }


def _wandb_logger(job: Job, root: Path, project: str, group: str) -> Settings:
    cell = [f"{key.rpartition('.')[2]}={value}" for key, value in job.cell.items()]
    name = " ".join([job.name, *cell, f"seed={job.seed}", *["control"] * job.control])
    return {
        "class_path": "lightning.pytorch.loggers.WandbLogger",
        "init_args": {"name": name, "save_dir": str(root), "project": project},
        "dict_kwargs": {"group": group},
    }


def _tune(job: Job, root: Path, wandb: Settings | None) -> Result:
    """The trial that is best on `val`. The first tries the untuned settings."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=job.seed, n_startup_trials=max(2, job.trials // 2))
    search = optuna.create_study(direction="maximize", sampler=sampler)

    def score(result: Result) -> float:
        return result["metrics"][f"val/{result['headline']}"]

    results = [_fit(job, {}, root, wandb)]
    for _ in range(job.trials - 1):
        trial = search.ask()
        tuned = {key: _suggest(trial, key, space) for key, space in (job.tune or {}).items()}
        try:
            results.append(_fit(job, tuned, root, wandb))
            search.tell(trial, score(results[-1]))
        except ArithmeticError:  # It diverged.
            search.tell(trial, 0.0)
    return max(results, key=score) | {"seconds": sum(result["seconds"] for result in results)}


def _suggest(trial: Any, key: str, space: Any) -> Any:
    if isinstance(space, list):
        return trial.suggest_categorical(key, space)
    return trial.suggest_float(
        key, float(space["low"]), float(space["high"]), log=space.get("log", False)
    )
