"""Where jobs run. Each engine yields a job as its result appears."""

import gc
import multiprocessing
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

import torch

from shiftlearn.settings import Settings
from shiftlearn.studies import worker
from shiftlearn.studies.plan import Job


def in_process(jobs: list[Job], output: Path, wandb: Settings | None) -> Iterator[Job]:
    for job in jobs:
        worker.run([job], output, wandb)
        yield job


def _start_worker(slot: int, gpus: list[str], threads: int) -> None:
    if gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[slot % len(gpus)]
    torch.set_num_threads(threads)
    gc.freeze()  # Or each collection, and the exit, would walk all that was imported.


def locally(
    jobs: list[Job], output: Path, wandb: Settings | None, workers: int | None
) -> Iterator[Job]:
    """Long-lived processes, so that torch is imported once. A crash costs only its own run."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",") if visible else list(map(str, range(torch.cuda.device_count())))
    gpus, cores = gpus[: torch.cuda.device_count()], torch.get_num_threads()
    workers = workers or len(gpus) or min(cores, 8)
    idle: SimpleQueue[tuple[int, ProcessPoolExecutor]] = SimpleQueue()

    with ExitStack() as stack:

        def start(slot: int) -> ProcessPoolExecutor:
            arguments = slot, gpus, max(1, cores // workers)
            context = multiprocessing.get_context("spawn")
            return stack.enter_context(ProcessPoolExecutor(1, context, _start_worker, arguments))

        def run(job: Job) -> Job:
            slot, process = idle.get()
            try:
                process.submit(worker.run, [job], output, wandb).result()
            except BrokenProcessPool:
                worker.write_result(
                    output, job, {"error": "Its process died, perhaps out of memory."}
                )
                process = start(slot)
            finally:
                idle.put((slot, process))
            return job

        for slot in range(workers):
            idle.put((slot, start(slot)))
        threads = ThreadPoolExecutor(workers)
        try:
            for future in as_completed([threads.submit(run, job) for job in jobs]):
                yield future.result()
        finally:
            threads.shutdown(cancel_futures=True)


def on_cluster(
    jobs: list[Job], output: Path, wandb: Settings | None, workers: int | None, cluster: Settings
) -> Iterator[Job]:
    """One array of `workers` tasks through submitit, each with its share of the jobs."""
    import submitit

    options = dict(cluster)
    executor = submitit.AutoExecutor(output / "cluster", cluster=options.pop("engine", "slurm"))
    executor.update_parameters(**{"timeout_min": 24 * 60} | options)
    count = min(workers or 16, len(jobs))
    with executor.batch():
        tasks = [executor.submit(worker.run, jobs[i::count], output, wandb) for i in range(count)]
    waiting = {i: tasks[i % count] for i in range(len(jobs))}
    try:
        while waiting:
            time.sleep(1)
            for i, task in list(waiting.items()):
                ended, path = task.done(), worker.result_path(output, jobs[i])
                if ended and not path.exists():
                    worker.write_result(output, jobs[i], {"error": f"See {task.paths.stderr}."})
                if path.exists():
                    del waiting[i]
                    yield jobs[i]
    finally:
        for task in waiting.values():
            task.cancel(check=False)
