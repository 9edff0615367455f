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
parser.add_argument("--variants", action="store_true", help="also fp32, or on a GPU CUDA graphs")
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

    # USB starts three times as many workers as it is told, and its amp needs a GPU.
    tuned = {"amp": True, "num_workers": max(1, os.cpu_count() // 3)} if gpu else {"num_workers": 0}
    found = {"USB": usb(), "USB, tuned": usb(**tuned), "shiftlearn": ours()}
    if args.variants and gpu:
        found["shiftlearn, CUDA graphs"] = ours("--model.compile=reduce-overhead")
    elif args.variants:
        found["shiftlearn, fp32"] = ours("--trainer.precision=32-true")
    return found


print(
    torch.cuda.get_device_name() if gpu else f"{os.cpu_count()} cores", "torch", torch.__version__
)
print("\n| Method | Batch | | Steps/s | Over USB | Over its fastest ", end="")
print("| Warm-up, s | Host memory, GB | GPU memory, GB |\n" + "|---" * 9 + "|")
for method in args.methods:
    batch, ratio = ((64, 7) if gpu else (16, 4)) if method in ANCHORED else (64 if gpu else 32, 1)
    commands = contenders(method, batch, ratio)
    rounds = [
        {name: measure(c, warm_up) for name, c in commands.items()} for _ in range(args.rounds)
    ]
    for name in commands:
        runs = [figures[name] for figures in rounds]
        median = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        rates = [{key: run["steps_per_second"] for key, run in r.items()} for r in rounds]
        usual = statistics.median(r[name] / r["USB"] for r in rates)
        fastest = statistics.median(r[name] / max(r["USB"], r["USB, tuned"]) for r in rates)
        print(
            f"| {method} | {batch}+{batch * ratio} | {name} | {median['steps_per_second']:.2f} "
            f"| {usual:.2f} | {fastest:.2f} | {median['warm_up_seconds']:.0f} "
            f"| {median['host_bytes'] / 1e9:.2f} | {median['gpu_bytes'] / 1e9:.2f} |",
            flush=True,
        )
