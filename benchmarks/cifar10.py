"""A recipe at full length on CIFAR-10 with 4,000 labels. It stops in time: repeat it to go on.

python benchmarks/cifar10.py RECIPE DATA_FOLDER [FLAGS OF `fit` ...]
"""

import argparse
import json
import signal
import threading
import time
from pathlib import Path

import torch
from lightning import Callback

from shiftlearn import cli

CONFIGS = Path(__file__).parent.parent / "configs"
WARM_UP = 5


class Clock(Callback):
    """The first steps hold the compiling, and are told apart."""

    def on_train_start(self, trainer, method):
        self.first, self.times = trainer.global_step, [time.perf_counter()]

    def on_train_batch_end(self, trainer, *_):
        done = trainer.global_step - self.first
        if done == WARM_UP or (done > WARM_UP and trainer.global_step == trainer.max_steps):
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            self.times.append(time.perf_counter())
        if len(self.times) == 3:
            start, warm, end = self.times
            print(f"\n{WARM_UP} steps with compiling: {warm - start:.1f} s", end="; ")
            print(f"{done - WARM_UP} more: {end - warm:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("recipe", choices=["pi_model", "temporal_ensembling", "fast"])
    parser.add_argument("data", type=Path, help="the folder that holds cifar10.npz")
    parser.add_argument("--output", type=Path, default="runs")
    parser.add_argument("--minutes", type=float, default=7.5)
    args, flags = parser.parse_known_args()

    root = args.output / f"cifar10-{args.recipe}"
    if not list(root.glob("*/metrics.json")):
        start = [f"--ckpt_path={last}" for last in sorted(root.glob("*/last.ckpt"))[-1:]] or [
            f"--config={CONFIGS}/methods/{args.recipe}.yaml",
            f"--config={CONFIGS}/data/cifar10.yaml",
            f"--data.dataset={args.data / 'cifar10.npz'}",
            f"--model.compile={'reduce-overhead' if torch.cuda.is_available() else 'false'}",
            "--trainer.devices=1",
        ]
        alarm = threading.Timer(60 * args.minutes, signal.raise_signal, [signal.SIGTERM])
        alarm.daemon = True
        alarm.start()
        own = f"--trainer.default_root_dir={root}", "--trainer.callbacks+=cifar10.Clock"
        cli.main(["fit", *start, *own, *flags])
    [result] = root.glob("*/metrics.json")
    print(f"Test error: {1 - json.loads(result.read_text())['test/accuracy']:.2%}")
