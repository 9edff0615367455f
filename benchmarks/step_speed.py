"""Every method's step through `Trainer.fit` on the CPU, beside the bare passes within it.

python benchmarks/step_speed.py DATA_FOLDER [--sizes SIZE ...] [--methods NAME ...]
"""

import argparse
import logging
import statistics
import tempfile
import time
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from floor import Floor
from PIL import Image

from shiftlearn import ClassificationData, Method, SegmentationData, Trainer
from shiftlearn.methods.loading import built_ins

LENGTH, LATE = 1000, 851
EARLY = {"BDL": [251], "CyCADA": [251], "WeightedSSL": [854]}
"""Steps that do other work than the late one, and are timed too."""
SIZES = {  # The task, the network, the images' size, the batch, and the timed steps.
    "32": ("classification", "small-cnn", (32, 32), 32, 12),
    "32-wrn": ("classification", "wrn-28-2", (32, 32), 4, 1),
    "224": ("classification", "resnet18", (224, 224), 2, 1),
    "128": ("segmentation", "small-unet", (96, 128), 4, 1),
    "1024": ("segmentation", "small-unet", (512, 1024), 1, 1),
}
SETTINGS = {
    "Auto": {"pretrained": False, "folds": 0},
    "DCAN": {"translation": {"encoder": "resnet18"}},
}


class Finished(Exception):
    pass


class Timer:
    """A loader of the chosen steps alone. Each stretch begins with one that is not timed."""

    def __init__(self, stream, starts, count):
        self.stream, self.starts, self.count = stream, starts, count
        self.seconds = self.floor = 0.0

    def __len__(self):
        return LENGTH

    def __iter__(self):
        for start in self.starts:
            self.stream.first_step = lambda start=start: start
            batches = iter(self.stream)
            yield next(batches)
            for _ in range(self.count):
                with Floor() as floor:
                    began = time.perf_counter()
                    yield next(batches)
                    self.seconds += time.perf_counter() - began - floor.upkeep
                self.floor += floor.seconds
        raise Finished(self)


def make_data(task, size, batch, folder):
    """CIFAR-100's images, and CamVid with the row as a stand-in for depth."""
    if task == "classification":
        arrays = np.load(args.data / "cifar100.npz")
        for i, image in enumerate(arrays["train_images"][: 2000 if size == (32, 32) else 80]):
            (folder / f"class_{i % 10}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).resize(size).save(folder / f"class_{i % 10}/{i}.jpg")
        settings = {"labels_per_class": 4, "val_per_class": 2, "image_size": size}
        return ClassificationData(labelled=folder, batch_size=batch, **settings)
    for kind in ("images", "masks", "depth"):
        (folder / kind).mkdir(parents=True)
    for mask in sorted((args.data / "camvid/day/val/masks").iterdir())[:8]:
        image = mask.parent.with_name("images") / f"{mask.stem}.jpg"
        (folder / "masks" / mask.name).symlink_to(mask)
        (folder / "images" / image.name).symlink_to(image)
        Image.linear_gradient("L").resize((480, 360)).save(folder / "depth" / mask.name)
    pool = args.data / "camvid/dusk/train"
    settings = {"classes": "camvid", "ignore_index": 11, "image_size": size, "batch_size": batch}
    return SegmentationData(folder, pool, **settings)


def measure(name, network, data, count, folder):
    """A step's milliseconds, and its floor's."""
    starts, stream = [*EARLY.get(name, []), LATE], type(data).train_dataloader
    data.train_dataloader = lambda: Timer(stream(data), starts, count)
    method = built_ins(Method)[name](network=network, **SETTINGS.get(name, {}))
    quiet = {"enable_progress_bar": False, "enable_checkpointing": False}
    trainer = Trainer(max_steps=LENGTH, accelerator="cpu", default_root_dir=folder, **quiet)
    try:
        with redirect_stdout(None):
            trainer.fit(method, data)
    except Finished as finished:
        [timer] = finished.args
    return [1000 * seconds / count / len(starts) for seconds in (timer.seconds, timer.floor)]


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("data", type=lambda path: Path(path).absolute())
parser.add_argument("--sizes", nargs="+", default=SIZES, choices=SIZES)
parser.add_argument("--methods", nargs="+", default=sorted(built_ins(Method)))
args = parser.parse_args()
logging.disable(logging.WARNING)
warnings.simplefilter("ignore")

for size in args.sizes:
    task, network, shape, batch, count = SIZES[size]
    print(f"\n{network} at {shape[0]} x {shape[1]}, {batch} labelled a step\n")
    print("| Method | Step, ms | Floor, ms | Ratio |\n" + "|---" * 4 + "|")
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        data = make_data(task, shape, batch, Path(folder, "data"))
        for name in args.methods:
            # LinearProbe's step has no pass: its features are cached.
            if task not in built_ins(Method)[name].tasks or name == "LinearProbe":
                continue
            step, floor = measure(name, network, data, count, folder)
            ratios[name] = step / floor
            print(f"| {name} | {step:.1f} | {floor:.1f} | {step / floor:.2f} |", flush=True)
    if ratios:
        within, worst = sum(r <= 1.25 for r in ratios.values()), max(ratios, key=ratios.get)
        print(
            f"\nMedian {statistics.median(ratios.values()):.2f}; {within} of {len(ratios)} within "
            f"1.25; worst {worst}, {ratios[worst]:.2f}"
        )
