"""From a study to its runs. Planning loads every split, so bad input is found before training."""

import inspect
import json
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any, cast

from xxhash import xxh3_64_hexdigest

from shiftlearn.data import Data
from shiftlearn.data.roles import FOREIGN
from shiftlearn.errors import require
from shiftlearn.methods import Method
from shiftlearn.settings import Settings, defaults, plain
from shiftlearn.studies.study import Study, make, section, takes
from shiftlearn.training import Trainer, record

LIKE_FOR_LIKE = ("network", "network_args", "pretrained", "input_size", "init_from", "views")


@dataclass
class Job:
    """One run, with its tuning trials if there are any."""

    name: str
    method: type[Method]
    data: type[Data]
    settings: Settings
    cell: Settings
    seed: int
    fold: int | None = None
    control: bool = False
    fair: bool = True
    """Whether it uses the pool and is otherwise set up as the baseline is."""
    tune: Settings | None = None
    trials: int = 0
    key: str = ""
    """A hash of all that the result depends on."""


def plan(study: Study) -> list[Job]:
    study.check()
    splits = product(range(study.seeds), study.cells())
    return [job for seed, cell in splits for job in _on_split(study, seed, cell)]


def _on_split(study: Study, seed: int, cell: Settings) -> Iterator[Job]:
    data_class, data_settings = study.data_settings()
    shared = data_settings | study.settings | cell
    if "split_seed" in defaults(data_class):
        shared = {"data.split_seed": seed} | shared
    make(Trainer, section(shared, "trainer"))
    data = make(data_class, section(shared, "data"))
    data.setup()
    require(not study.tune or "val" in data.roles.sets, "Tuning needs val images.")
    identity = data.spec(), data.description.fingerprints, record.versions()["shiftlearn"]
    truth = data.roles.pool_truth
    mixed = truth is not None and 0 < (truth == FOREIGN).sum() < len(truth)
    folds = [None] if "test" in data.roles.sets else list(range(study.folds))
    baseline = None
    for name, (cls, own) in study.entries().items():
        settings = {k: v for k, v in shared.items() if k[:6] != "model." or takes(cls, k)} | own
        method = make(cls, section(settings, "model"))
        pooled = _check_fit(name, method, data)
        look = [method.settings().get(key) for key in LIKE_FOR_LIKE]
        baseline = baseline or look
        job = Job(name, cls, data_class, settings, cell, seed, fair=pooled and look == baseline)
        if tune := {k: space for k, space in study.tune.items() if takes(cls, k)}:
            job.tune, job.trials = tune, study.trials
        controls = [False, True] if study.control and pooled and mixed else [False]
        for fold, control in product(folds, controls):
            yield _variant(job, method, identity, fold, study.folds, control)


def _check_fit(name: str, method: Method, data: Data) -> bool:
    """Whether the method draws on the pool."""
    require(data.task in method.tasks, f"{name} does not serve {data.task}.")
    method.task = data.task
    method.choose(data.description)
    pooled = any(draw.role == "unlabelled" for draw in method.streams(data.batch_size).values())
    require(not pooled or "unlabelled" in data.roles.sets, f"{name} needs --data.unlabelled.")
    return pooled


def _variant(
    job: Job, method: Method, identity: Any, fold: int | None, folds: int, control: bool
) -> Job:
    extra: Settings = {} if fold is None else {"data.fold": [fold, folds]}
    extra |= {"data.drop_foreign": True} if control else {}
    trainer = section(job.settings, "trainer")
    facts = (
        method.spec(),
        _source(cast(Hashable, job.method)),
        identity,
        trainer,
        extra,
        job.seed,
        job.tune,
        job.trials,
    )
    key = xxh3_64_hexdigest(json.dumps(plain(facts), sort_keys=True).encode())
    return replace(job, settings=job.settings | extra, fold=fold, control=control, key=key)


@cache
def _source(method: Any) -> list[str]:
    """The code of the method's classes, and of the parts and losses that their files import."""
    classes = method.__mro__[: method.__mro__.index(Method) + 1]
    own = [module for cls in classes if (module := inspect.getmodule(cls))]
    packages = {"shiftlearn.methods", "shiftlearn.losses"} | {own[0].__name__.split(".")[0]} - {
        "shiftlearn"
    }
    used = [inspect.getmodule(value) for module in own for value in vars(module).values()]
    modules = {*own, *(m for m in used if m and m.__name__.startswith(tuple(packages)))}
    texts = [inspect.getsource(module) for module in modules if getattr(module, "__file__", None)]
    # A class from a notebook has no file.
    code = [f.__code__ for cls in classes for f in vars(cls).values() if inspect.isfunction(f)]
    numbers = [[x for x in c.co_consts if isinstance(x, int | float)] for c in code]
    return [*sorted(texts), repr([(c.co_code, c.co_names) for c in code]), repr(numbers)]
