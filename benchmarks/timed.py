"""Runs a timed command in a process of its own, and watches its memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from lightning import Callback
from stopwatch import Stopwatch

HERE = Path(__file__).absolute().parent


class Timer(Callback):
    def on_train_start(self, trainer, method):
        self.stopwatch = Stopwatch(trainer.max_steps)

    def on_train_batch_end(self, trainer, *_):
        self.stopwatch.tick(trainer.global_step)


def fit_command(*flags: object) -> list[object]:
    return ["-m", "shiftlearn", "fit", *flags, "--trainer.callbacks+=timed.Timer"]


def measure(arguments: list[object], warm_up: int) -> dict[str, float]:
    """The stopwatch's figures, and the peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        output, _, peak = watch(arguments, folder, STOPWATCH_WARM_UP=str(warm_up))
    return json.loads(output.split("STOPWATCH ")[1].splitlines()[0]) | {"host_bytes": peak}


def watch(arguments: list[object], folder: str = ".", **variables: str) -> tuple[str, float, int]:
    """The output, the seconds, and the peak memory of the process with its workers."""
    paths = [
        HERE,
        *(Path(p).absolute() for p in os.environ.get("PYTHONPATH", "").split(os.pathsep)),
    ]
    env = os.environ | variables | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    with tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env=env)
        peak, start = 0, time.perf_counter()
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, _memory(psutil.Process(process.pid)))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
        log.seek(0)
        output = log.read()
    if process.returncode:
        sys.exit(output[-3000:])
    return output, time.perf_counter() - start, peak


def _memory(process: psutil.Process) -> int:
    """Resident bytes, and those of the workers that they do not share with it."""
    workers = process.children(recursive=True)
    return process.memory_info().rss + sum(worker.memory_full_info().uss for worker in workers)
