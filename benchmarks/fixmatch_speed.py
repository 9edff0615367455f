"""FixMatch with WRN-28-2 on CIFAR-10: `shiftlearn fit` beside USB, on the GPU if there is one.

pip install psutil && pip install --no-deps semilearn==0.3.2
python benchmarks/fixmatch_speed.py DATA_FOLDER
"""

import argparse
import json
import os
import statistics
from pathlib import Path

import torch
from timed import HERE, fit_command, measure

gpu = torch.cuda.is_available()
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("data", type=Path, help="the folder that holds cifar10.npz")
parser.add_argument("--rounds", type=int, default=1 if gpu else 3, help="the median is reported")
parser.add_argument("--steps", type=int, default=80 if gpu else 20)
args = parser.parse_args()

file = args.data.absolute() / "cifar10.npz"
batch, ratio, warm_up = (64, 7, 20) if gpu else (16, 4, 4)
steps = warm_up + args.steps


def usb(**settings):
    settings |= {"batch_size": batch, "uratio": ratio}
    return [HERE / "usb_fixmatch.py", file, steps, json.dumps(settings)]


def ours(*flags):
    return fit_command(
        *("-c", HERE.parent / "configs/methods/fixmatch.yaml", f"--data.labelled={file}"),
        *("--data.labels_per_class=400", f"--data.batch_size={batch}", "--trainer.devices=1"),
        *(f"--model.unlabelled_ratio={ratio}", f"--trainer.max_steps={steps}"),
        "--model.views.operations=3",  # As many as USB applies.
        f"--trainer.checkpoint_every={steps}",  # USB does not save within these steps either.
        *flags,
    )


contenders = {"USB, defaults": usb()}
if gpu:
    workers = max(1, os.cpu_count() // 3)  # USB starts three times this many.
    contenders["USB, amp and all cores"] = usb(amp=True, num_workers=workers)
contenders["shiftlearn, defaults"] = ours()
contenders["shiftlearn, fp32"] = ours("--trainer.precision=32-true")
if gpu:
    contenders["shiftlearn, compiled"] = ours("--model.compile=true")

rounds = [{name: measure(c, warm_up) for name, c in contenders.items()} for _ in range(args.rounds)]
print(f"{torch.cuda.get_device_name() if gpu else f'{os.cpu_count()} cores'}, ", end="")
print(f"torch {torch.__version__}, batch {batch}+{batch * ratio}\n")
print("| | Steps/s | Ratio | Warm-up, s | Host memory, GB | GPU memory, GB |\n" + "|---" * 6 + "|")
for name in contenders:
    runs = [figures[name] for figures in rounds]
    median = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    ratios = [r[name]["steps_per_second"] / r["USB, defaults"]["steps_per_second"] for r in rounds]
    print(
        f"| {name} | {median['steps_per_second']:.2f} | {statistics.median(ratios):.2f} "
        f"| {median['warm_up_seconds']:.0f} | {median['host_bytes'] / 1e9:.2f} "
        f"| {median['gpu_bytes'] / 1e9:.2f} |"
    )
