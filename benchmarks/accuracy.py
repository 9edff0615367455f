"""Runs one of the experiments in `experiments.py` through `shiftlearn fit`, and prints its table.

python benchmarks/accuracy.py camvid DATA_FOLDER

Finished runs are kept in `--output` and not repeated.
"""

import argparse
import json
import logging
import multiprocessing
import os
import statistics
import time
from contextlib import redirect_stdout
from pathlib import Path

from experiments import EXPERIMENTS


def run(job: tuple[Path, list[str], int]) -> None:
    import torch

    from shiftlearn.cli import main

    result, flags, threads = job
    torch.set_num_threads(threads)
    logging.disable(logging.INFO)
    root, start = result.with_suffix(""), time.perf_counter()
    quiet = ["--trainer.enable_progress_bar=false", "--trainer.limit_val_batches=0"]
    with redirect_stdout(None):
        try:
            main(
                ["fit", *flags, *quiet, "--trainer.devices=1", f"--trainer.default_root_dir={root}"]
            )
        except SystemExit:
            return  # Its message was printed, and the table shows the missing run.
    metrics = json.loads(max(root.glob("*/metrics.json")).read_text())
    result.write_text(json.dumps(metrics | {"seconds": time.perf_counter() - start}))


def cell(results: list[Path], metric: str) -> str:
    runs = [json.loads(result.read_text()) for result in results if result.exists()]
    values = [run[metric] * (1 if metric == "seconds" else 100) for run in runs if metric in run]
    if not values:
        return ""
    spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
    missing = f" ({len(values)} runs)" if len(values) < len(results) else ""
    return f"{statistics.mean(values):.1f}{spread}{missing}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--workers", type=int, default=2, help="runs at a time")
    parser.add_argument("--threads", type=int, help="per run; by default its share of the cores")
    args = parser.parse_args()

    experiment = EXPERIMENTS[args.experiment](args.data.absolute())
    folder = args.output / args.experiment
    folder.mkdir(parents=True, exist_ok=True)
    threads = args.threads or max(1, os.cpu_count() // args.workers)
    results = {
        row: [folder / f"{row} {seed}.json" for seed in experiment.seeds] for row in experiment.rows
    }
    jobs = [
        (results[row][i], experiment.flags(row, seed), threads)
        for row in experiment.rows
        for i, seed in enumerate(experiment.seeds)
        if not results[row][i].exists()
    ]
    with multiprocessing.get_context("spawn").Pool(args.workers) as pool:
        list(pool.imap_unordered(run, jobs))

    metrics = [*experiment.metrics, "seconds"]
    print("| | " + " | ".join(metrics) + " |\n" + "|---" * (1 + len(metrics)) + "|")
    for row, paths in results.items():
        print(f"| {row} | " + " | ".join(cell(paths, metric) for metric in metrics) + " |")


if __name__ == "__main__":
    main()
