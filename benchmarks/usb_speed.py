"""WRN-28-2 on CIFAR-10: `shiftlearn fit` beside USB, on the GPU if there is one.

pip install psutil && pip install --no-deps semilearn==0.3.2
python benchmarks/usb_speed.py DATA_FOLDER [METHOD ...]
"""

import argparse
import json
import os
import statistics
from pathlib import Path

import torch
from timed import HERE, fit_command, measure

ANCHORED = ("FixMatch", "FlexMatch", "FreeMatch", "SoftMatch")
"""USB's recipes give these a pool batch several times the labelled one, and the others an equal."""
METHODS = (
    "Supervised",
    "PiModel",
    "MeanTeacher",
    "VAT",
    "PseudoLabel",
    "MixMatch",
    "ReMixMatch",
    *ANCHORED,
)

gpu = torch.cuda.is_available()
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("data", type=Path, help="the folder that holds cifar10.npz")
parser.add_argument("methods", nargs="*", default=METHODS)
parser.add_argument("--rounds", type=int, default=1, help="the median is reported")
parser.add_argument("--steps", type=int, default=80 if gpu else 8)
parser.add_argument("--variants", action="store_true", help="also fp32, and on a GPU compiled")
args = parser.parse_args()

file, warm_up = args.data.absolute() / "cifar10.npz", 20 if gpu else 3
steps = warm_up + args.steps


def contenders(method, batch, ratio):
    def usb(**settings):
        settings |= {"batch_size": batch, "uratio": ratio}
        return [HERE / "usb_run.py", method.lower(), file, steps, json.dumps(settings)]

    def ours(*flags):
        return fit_command(
            *("-c", HERE.parent / "configs/methods/supervised.yaml", f"--model={method}"),
            *(f"--data.labelled={file}", "--data.labels_per_class=400", "--trainer.devices=1"),
            *(f"--data.batch_size={batch}", f"--model.unlabelled_ratio={ratio}"),
            "--model.views.operations=3",  # As many as USB applies.
            f"--trainer.max_steps={steps}",
            f"--trainer.checkpoint_every={steps}",  # USB does not save within these steps either.
            *["--model.augment=randaugment"] * (method == "ReMixMatch"),  # USB has no CTAugment.
            *flags,
        )

    found = {"USB": usb()}
    if gpu:  # USB starts three times as many workers as it is told.
        found["USB, amp and all cores"] = usb(amp=True, num_workers=max(1, os.cpu_count() // 3))
    found["shiftlearn"] = ours()
    if args.variants:
        found["shiftlearn, fp32"] = ours("--trainer.precision=32-true")
        found |= {"shiftlearn, compiled": ours("--model.compile=true")} if gpu else {}
    return found


print(
    torch.cuda.get_device_name() if gpu else f"{os.cpu_count()} cores", "torch", torch.__version__
)
print(
    "\n| Method | Batch | | Steps/s | Ratio | Host memory, GB | GPU memory, GB |\n"
    + "|---" * 7
    + "|"
)
for method in args.methods:
    batch, ratio = ((64, 7) if gpu else (16, 4)) if method in ANCHORED else (64 if gpu else 32, 1)
    commands = contenders(method, batch, ratio)
    rounds = [
        {name: measure(c, warm_up) for name, c in commands.items()} for _ in range(args.rounds)
    ]
    for name in commands:
        runs = [figures[name] for figures in rounds]
        median = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        ratios = [r[name]["steps_per_second"] / r["USB"]["steps_per_second"] for r in rounds]
        print(
            f"| {method} | {batch}+{batch * ratio} | {name} | {median['steps_per_second']:.2f} "
            f"| {statistics.median(ratios):.2f} | {median['host_bytes'] / 1e9:.2f} "
            f"| {median['gpu_bytes'] / 1e9:.2f} |",
            flush=True,
        )
