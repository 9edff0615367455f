"""Run a study, and write its tables and report."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import yaml
from matplotlib import rc_context
from tqdm import tqdm

from shiftlearn.errors import require
from shiftlearn.evaluation import figures
from shiftlearn.evaluation.report import PAGES
from shiftlearn.files.tables import write_table
from shiftlearn.settings import Settings, plain
from shiftlearn.studies import engines, plots, tables, worker
from shiftlearn.studies.plan import Job, plan
from shiftlearn.studies.study import Study
from shiftlearn.studies.summary import Row, summarise
from shiftlearn.studies.worker import Result

METRICS = {"accuracy": "Accuracy", "miou": "mIoU"}
MARKER = "ran.yaml"


def compare(study: Study) -> list[Row]:
    """Run whatever the study's folder lacks, write the results there, and return them."""
    output = Path(study.output).expanduser().absolute()
    require(
        not output.exists() or (output / MARKER).exists() or not any(output.iterdir()),
        f"{output} holds other files. Choose another --output.",
    )
    with worker.quiet_logs():
        jobs = plan(study)
    output.mkdir(parents=True, exist_ok=True)
    (output / MARKER).write_text(yaml.safe_dump(plain(asdict(study)), sort_keys=False))

    distinct = {job.key: job for job in jobs}.values()
    due = [job for job in distinct if "metrics" not in (worker.read_result(output, job) or {})]
    for job in due:
        worker.result_path(output, job).unlink(missing_ok=True)
    wandb = {"project": study.wandb, "group": output.name} if study.wandb else None
    done = len(distinct) - len(due)
    with tqdm(total=len(distinct), initial=done, desc="Runs", unit="run", smoothing=0) as bar:
        for job in _engine(study, due, output, wandb):
            if error := (worker.read_result(output, job) or {}).get("error"):
                bar.write(f"{job.name}, split {job.seed}, failed: {error.strip().splitlines()[-1]}")
            bar.update()

    outcomes = [(job, worker.read_result(output, job) or {}) for job in jobs]
    _write_runs(output / "results.csv", outcomes)
    rows = summarise(outcomes, study.baseline)
    require(rows, f"Every run failed. {output / 'results.csv'} has the causes.")
    _write_report(study, output, rows, outcomes, wandb)
    return rows


def _engine(study: Study, jobs: list[Job], output: Path, wandb: Settings | None) -> Iterator[Job]:
    if study.workers == 0 or not jobs:
        return engines.in_process(jobs, output, wandb)
    if study.cluster is not None:
        return engines.on_cluster(jobs, output, wandb, study.workers, study.cluster)
    return engines.locally(jobs, output, wandb, study.workers)


def _write_runs(path: Path, outcomes: list[tuple[Job, Result]]) -> None:
    records = [
        {"method": job.name, **job.cell, "seed": job.seed, "fold": job.fold, "control": job.control}
        | {key: result.get(key) for key in ("error", "seconds", "folder")}
        | {f"tuned {key}": value for key, value in result.get("tuned", {}).items()}
        | result.get("metrics", {})
        for job, result in outcomes
    ]
    header = list(dict.fromkeys(key for record in records for key in record))
    write_table(path, header, ([record.get(key) for key in header] for record in records))


def _write_report(
    study: Study,
    output: Path,
    rows: list[Row],
    outcomes: list[tuple[Job, Result]],
    wandb: Settings | None,
) -> None:
    metric = METRICS[next(result["headline"] for _, result in outcomes if "metrics" in result)]
    made = {"results": tables.main_table(rows, metric), "per_class": tables.class_table(rows)}
    for name, table in made.items():
        (output / f"{name}.md").write_text(table.markdown(), encoding="utf-8")
        (output / f"{name}.tex").write_text(table.latex(), encoding="utf-8")
    curves = [f for axis in study.vary or [None] for f in plots.against(axis, rows, metric)]
    with rc_context(figures.STYLE):
        for number, figure in enumerate(curves, 1):
            figure.savefig(output / f"plot_{number}.png", dpi=130)
    page = PAGES.get_template("study.html").render(
        study=study,
        config=(output / MARKER).read_text(),
        metric=metric,
        rows=rows,
        tables=made,
        points=tables.points,
        plots=list(map(figures.svg, curves)),
        failures=[(job, result["error"]) for job, result in outcomes if "error" in result],
        folded=any(job.fold is not None for job, _ in outcomes),
    )
    (output / "report.html").write_text(page, encoding="utf-8", errors="replace")
    if wandb:
        import wandb as client

        with client.init(name="summary", job_type="summary", dir=output, **wandb) as run:
            run.log({name: client.Table(*table) for name, table in made.items()})  # type: ignore[arg-type]
