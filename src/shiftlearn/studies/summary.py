"""From the runs' results to one row per method and setting."""

import json
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from shiftlearn.settings import Settings
from shiftlearn.studies.plan import Job
from shiftlearn.studies.statistics import LEVEL, Estimate, Score, estimate, holm, score
from shiftlearn.studies.worker import Result

PER_CLASS = {"accuracy": "recall", "miou": "iou"}


@dataclass
class Row:
    method: str
    cell: Settings
    control: bool
    """Whether the foreign images were deleted."""
    fair: bool
    score: Estimate
    gain: Estimate | None
    """The paired difference from the baseline."""
    seconds: float
    per_class: dict[str, float]
    baseline: str
    p_holm: float = 1.0

    @property
    def name(self) -> str:
        return f"{self.method}, foreign images deleted" if self.control else self.method

    @property
    def setting(self) -> str:
        return ", ".join(f"{key.partition('.')[2]} {value}" for key, value in self.cell.items())

    @property
    def verdict(self) -> str:
        if self.gain is None:
            return "baseline" if self.method == self.baseline else "no baseline"
        if self.p_holm >= LEVEL:
            return "cannot tell"
        # With another network or no pool, a difference is not the unlabelled data's doing.
        words = ("hurt", "helped") if self.fair else ("worse", "better")
        return words[self.gain.mean > 0]


def summarise(outcomes: list[tuple[Job, Result]], name: str) -> list[Row]:
    """The folds of a split count as one score over all their images. A failure drops the split.

    `name` is the baseline's.
    """
    groups: dict[tuple[str, str, bool], dict[int, list[Result]]] = defaultdict(
        lambda: defaultdict(list)
    )
    jobs = {}
    for job, result in outcomes:
        key = json.dumps(job.cell), job.name, job.control
        groups[key][job.seed].append(result)
        jobs[key] = job
    whole = {
        key: {seed: runs for seed, runs in splits.items() if not any("error" in r for r in runs)}
        for key, splits in groups.items()
    }
    scores = {
        key: {seed: _pooled(runs) for seed, runs in splits.items()} for key, splits in whole.items()
    }

    rows = []
    for key, own in scores.items():
        if not own:
            continue
        job, runs = jobs[key], [run for split in whole[key].values() for run in split]
        baseline = {} if key[1:] == (name, False) else scores[key[0], name, False]
        gains = [own[seed].minus(baseline[seed]) for seed in own if seed in baseline]
        seconds = float(np.mean([run["seconds"] for run in runs]))
        level, gain = estimate(list(own.values())), estimate(gains) if gains else None
        rows.append(
            Row(
                job.name,
                job.cell,
                job.control,
                job.fair,
                level,
                gain,
                seconds,
                _per_class(runs),
                name,
            )
        )
    tested = [(row, row.gain.p_value) for row in rows if row.gain]
    for (row, _), adjusted in zip(tested, holm([p for _, p in tested]), strict=True):
        row.p_holm = adjusted
    return rows


def _pooled(runs: list[Result]) -> Score:
    counts = np.concatenate([run["counts"] for run in runs])
    return score(counts, [unit for run in runs for unit in run["units"]])


def _per_class(runs: list[Result]) -> dict[str, float]:
    prefix, means = f"test/{PER_CLASS[runs[0]['headline']]}/", {}
    for name in runs[0]["classes"]:
        values = [run["metrics"][prefix + name] for run in runs if prefix + name in run["metrics"]]
        means[name] = float(np.mean(values)) if values else np.nan
    return means
