"""`Auto` beside the labels alone and beside its rivals, through `compare`.

python benchmarks/auto_accuracy.py PART DATA_FOLDER

CIFAR-10 is cut to its first 15,000 training and 5,000 test images, so that two cores can compute
their features in ten minutes. Finished runs are kept in `--output` and not repeated.
"""

import argparse
from pathlib import Path

import auto_rivals
import numpy as np

from shiftlearn import Study, compare
from shiftlearn.networks import BACKBONE
from shiftlearn.studies.tables import points

ANIMALS = {"classes": [2, 3, 4, 5, 6, 7], "labels_per_class": 4, "pool_size": 3000}
DIGITS = {"classes": [0, 1, 2, 3, 4, 5], "labels_per_class": 10, "pool_size": 3000}
QUICK = {"trainer.enable_checkpointing": False, "trainer.limit_val_batches": 0}
FROZEN = {"model.network": BACKBONE, "model.input_size": 168, "model.backbone_rate": 0}


def study(data, methods, baseline, seeds, **settings):
    """The rows by name. The baseline is the first method."""
    settings |= QUICK | {f"data.{key}": value for key, value in data.items()}
    plan = Study(methods, seeds=seeds, settings=settings, control=False, workers=0)
    plan.baseline, plan.output = baseline, args.output / args.part
    return {row.method: row for row in compare(plan)}


def versus_labels(name, data, pretrained, deleted=None):
    """Prints a row, and returns the gain. `deleted` is the gain without the foreign images."""
    if pretrained:
        methods = {"Alone": {"class": "LinearProbe", "model.input_size": 168}, "Auto": {}}
    else:
        methods = {"Alone": {"class": auto_rivals.Supervised}, "Auto": {"class": auto_rivals.Auto}}
    alone, auto = study(data, methods, "Alone", 5).values()
    kept = f"{auto.gain.mean / deleted:.0%}" if deleted else ""
    cells = name, points(alone.score), points(auto.score), points(auto.gain, "+"), kept
    print(f"| {' | '.join(cells)} |", flush=True)
    return auto.gain.mean


def grid(data, pretrained):
    versus_labels("clean", data, pretrained)
    versus_labels("imbalanced 20 to 1", data | {"imbalance": 20}, pretrained)
    deleted = {
        share: versus_labels(f"{share:.0%} deleted", data | {"pool_size": size}, pretrained)
        for share, size in ((0.3, 2100), (0.6, 1200))
    }
    others = {"CIFAR-100": file("cifar100"), "noise": "gaussian"}
    cells = [(share, "unseen classes") for share in (0.3, 0.6, 0.9, 1.0)]
    for share, name in cells + [(share, name) for share in (1.0, 0.6, 0.9, 0.3) for name in others]:
        mixed = data | {"mismatch": share, "contaminant": others.get(name)}
        versus_labels(f"{share:.0%} {name}", mixed, pretrained, deleted.get(share))


def versus_rivals(name, data, rivals, auto, **own):
    methods = {"Auto": {"class": auto}} | {k: {"class": cls} | own for k, cls in rivals.items()}
    first, *others = study(data, methods, "Auto", 3).values()
    cells = [f"{100 * row.score.mean:.1f} ({points(row.gain, '+')})" for row in others]
    print(f"| {name} | {100 * first.score.mean:.1f} | {' | '.join(cells)} |", flush=True)


def file(name):
    return str(args.data.absolute() / f"{name}.npz")


def cifar10(train=15_000, test=5000):
    path, arrays = args.output.absolute() / f"cifar10_{train}.npz", dict(np.load(file("cifar10")))
    if not path.exists():
        kept = {key: array[: test if "test" in key else train] for key, array in arrays.items()}
        np.savez(path, **kept)
    return {"dataset": str(path)}


def cifar():
    for count in (4, 25):
        data = cifar10() | {"labels_per_class": count, "pool_size": 10_000}
        versus_labels(f"{10 * count} labels", data, pretrained=True)


def animals():
    grid(cifar10() | ANIMALS, pretrained=True)


def digits():
    grid({"dataset": file("mnist")} | DIGITS, pretrained=False)


def unseen():
    versus_labels("BreastMNIST", {"dataset": file("breastmnist"), "labels_per_class": 20}, False)
    versus_labels("USPS", {"dataset": file("usps"), "labels_per_class": 5}, False)
    versus_labels("SVHN", {"dataset": file("svhn"), "labels_per_class": 25}, True)


def digit_rivals():
    for share in (0, 0.6, 0.9):
        data = {"dataset": file("mnist"), "mismatch": share} | DIGITS
        versus_rivals(f"MNIST, {share:.0%}", data, auto_rivals.FROM_SCRATCH, auto_rivals.Auto)


def animal_rivals():
    data = cifar10(4900, 1500) | ANIMALS | {"mismatch": 0.6}
    for lr in (0.002, 0.01, 0.05):
        own = FROZEN | {"model.lr": lr, "model.weight_decay": 0}
        versus_rivals(f"Animals, 60%, rate {lr}", data, auto_rivals.ON_FROZEN, "Auto", **own)


PARTS = {
    part.__name__: part for part in (cifar, animals, digits, unseen, digit_rivals, animal_rivals)
}
parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("part", choices=PARTS)
parser.add_argument("data", type=Path)
parser.add_argument("--output", type=Path, default=Path("runs/auto"))
args = parser.parse_args()
args.output.mkdir(parents=True, exist_ok=True)
PARTS[args.part]()
