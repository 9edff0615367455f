"""An AdvEnt step with multi-level DeepLab-v2: `shiftlearn fit` beside a plain fp32 loop.

python benchmarks/advent_speed.py DATA_FOLDER

It runs on the GPU if there is one. `tests/test_adaptation.py` shows that the gradients are equal.
"""

import argparse
import os
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from timed import HERE, fit_command, measure

from shiftlearn import SegmentationData, Views

gpu = torch.cuda.is_available()
parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("data", type=Path, help="the folder that holds camvid/")
parser.add_argument("--rounds", type=int, default=1 if gpu else 2)
args = parser.parse_args()

source, target = (args.data.absolute() / "camvid" / name / "train" for name in ("day", "dusk"))
sizes = [(720, 1280), (512, 1024)] if gpu else [(180, 320), (128, 256)]
warm_up, steps = (8, 48) if gpu else (2, 7)
plain = [HERE / "plain_advent.py", steps, *sizes[0], *sizes[1]]
ours = fit_command(
    *("-c", HERE.parent / "configs/methods/advent.yaml", "--model.network=deeplab-v2/resnet101"),
    *(f"--data.labelled={source}", f"--data.unlabelled={target}", "--data.ignore_index=11"),
    *(f"--data.image_size={list(sizes[0])}", f"--data.target_size={list(sizes[1])}"),
    *(f"--trainer.max_steps={steps}", "--trainer.devices=1"),
)
rounds = [(measure(plain, warm_up), measure(ours, warm_up)) for _ in range(args.rounds)]


def seconds_to_load_and_augment() -> float:
    data = SegmentationData(
        source, target, ignore_index=11, image_size=sizes[0], target_size=sizes[1]
    )
    data.setup()
    views, times = Views(), []  # The default views, which do more than the published recipe's.
    for row in range(20):
        start = time.perf_counter()
        for images in data.roles.sets.values():  # Read from the cache on disk, as a large set is.
            samples = images.take(np.array([row]), "cuda" if gpu else "cpu")
            views.weak_colours(views.frame(samples, torch.tensor([True])).images).sum().item()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


print(f"{torch.cuda.get_device_name() if gpu else f'{os.cpu_count()} cores'}, sizes {sizes}\n")
print("| | Steps/s | Ratio | Host memory, GB | GPU memory, GB |\n" + "|---" * 5 + "|")
for column, name in enumerate(["Plain fp32 loop", "shiftlearn"]):
    median = {key: statistics.median(r[column][key] for r in rounds) for key in rounds[0][0]}
    ratio = statistics.median(
        r[column]["steps_per_second"] / r[0]["steps_per_second"] for r in rounds
    )
    print(
        f"| {name} | {median['steps_per_second']:.2f} | {ratio:.2f} "
        f"| {median['host_bytes'] / 1e9:.2f} | {median['gpu_bytes'] / 1e9:.2f} |"
    )
share = seconds_to_load_and_augment() * median["steps_per_second"]
print(f"\nLoading and augmenting: {share:.1%} of a step.")
