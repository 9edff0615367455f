"""Every command on folders of files, from the command line and from Python.

python benchmarks/command_speed.py DATA_FOLDER [--inputs NAME ...] [--commands NAME ...]

Each begins with an empty cache. Python's times leave out the imports, and `fit` takes ten steps.
"""

import argparse
import logging
import os
import shutil
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from timed import watch

import shiftlearn
from shiftlearn.inference.export import export

INPUTS = {  # Files, their size, the network and the labelled batch.
    "small": (1_000, (32, 32), "small-cnn", 32),
    "many": (100_000, (32, 32), "small-cnn", 32),
    "photos": (1_000, (224, 224), "resnet18", 2),
    "scenes": (20, (512, 1024), "small-unet", 1),
}
COMMANDS = ("fit", "test", "predict", "export", "audit", "compare", "segment")
STEPS = 10


def write_files(name, count, size):
    """`pool` has `count` files, and `labelled` and `test` have few."""
    if name == "scenes":
        for role, part in (("labelled", "train"), ("pool", "val"), ("test", "test")):
            for kind, smooth in (("images", Image.BICUBIC), ("masks", Image.NEAREST)):
                Path(role, kind).mkdir(parents=True)
                files = sorted((args.data / "camvid/day" / part / kind).iterdir())
                for file in files[: count if role == "pool" else 6]:
                    Image.open(file).resize(size[::-1], smooth).save(Path(role, kind, file.name))
        return
    if name == "photos":
        images = [Image.open(f).resize(size) for f in sorted(args.data.glob("groups/images/*/*"))]
    else:
        images = map(Image.fromarray, np.load(args.data / "svhn.npz")["train_images"])
    images = cycle(images)
    for role, files, folders in (("labelled", 40, 4), ("test", 40, 4), ("pool", count, 100)):
        for i, image in enumerate(islice(images, files)):
            Path(f"{role}/class_{i % folders}").mkdir(parents=True, exist_ok=True)
            image.rotate(i % 89).save(f"{role}/class_{i % folders}/{i}.jpg")


def calls(name, size, network, batch):
    """Each command's flags, and the same from Python."""
    kind = "SegmentationData" if name == "scenes" else "ClassificationData"
    data = {"labelled": "labelled", "unlabelled": "pool", "test": "test", "batch_size": batch}
    data |= {"image_size": list(size)} | (
        {"ignore_index": 11, "classes": 11} if name == "scenes" else {}
    )
    settings = {f"data.{key}": value for key, value in data.items()}
    settings |= {"model.network": network, "trainer.max_steps": STEPS}
    flags = [f"--data={kind}", *(f"--{key}={value}" for key, value in settings.items())]
    run, output = "--ckpt_path=run", "--output=out"

    def fit():
        method = shiftlearn.FixMatch(network=network)
        shiftlearn.Trainer(max_steps=STEPS).fit(method, getattr(shiftlearn, kind)(**data))
        shutil.copytree(method.run_folder, "run", dirs_exist_ok=True)

    def test():
        shiftlearn.Trainer().test(shiftlearn.load("run"), getattr(shiftlearn, kind)(**data))

    study = {"methods": ["PseudoLabel"], "data": kind, "seeds": 2, "output": "out"}
    return {
        "fit": (["--model=FixMatch", *flags], fit),
        "test": ([run], test),
        "predict": ([run, "--input=pool", output], lambda: shiftlearn.load("run").predict("pool")),
        "export": ([run, output], lambda: export(shiftlearn.load("run"), Path("out"))),
        "audit": (
            ["--labelled=labelled", "--unlabelled=pool", "--network=small-cnn", output],
            lambda: shiftlearn.audit("labelled", "pool", "out", "small-cnn"),
        ),
        "compare": (
            ["--methods=PseudoLabel", "--seeds=2", output, *flags],
            lambda: shiftlearn.compare(shiftlearn.Study(**study, settings=settings)),
        ),
        "segment": (
            ["--algorithm=Otsu", "--input=pool", output],
            lambda: shiftlearn.segment("Otsu", "pool", "out"),
        ),
    }


def seconds(work):
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        start = time.perf_counter()
        work()
        return time.perf_counter() - start


def forget():
    for name in ("cache", "out"):
        shutil.rmtree(name) if Path(name).is_dir() else Path(name).unlink(missing_ok=True)


def predict_floors():
    """The network on ready tensors, and Pillow on one thread or on all, whichever is quicker."""
    method, files = shiftlearn.load("run"), sorted(Path("pool").rglob("*.jpg"))
    data, size = method.description, method.description.batch_size()
    images = torch.rand(size, *data.shape).permute(0, 3, 1, 2)

    @torch.inference_mode()
    def network():
        for start in range(0, len(files), size):
            method.network(images[: len(files) - start])

    def decode(chunk):
        for file in chunk:
            np.asarray(Image.open(file).convert("RGB"))

    with ThreadPoolExecutor() as pool:
        cores = os.cpu_count()
        threads = seconds(lambda: list(pool.map(decode, (files[i::cores] for i in range(cores)))))
    return seconds(network), min(threads, seconds(lambda: decode(files)))


def report(name):
    count, size, network, batch = INPUTS[name]
    write_files(name, count, size)
    print(f"\n{count:,} files of {size[0]} x {size[1]}, {network}\n")
    print("| | Command line, s | Its peak memory, GB | Python, s | |\n" + "|---" * 5 + "|")
    for command, (flags, call) in calls(name, size, network, batch).items():
        if command not in ("fit", *args.commands):  # The others need its run.
            continue
        forget()
        _, typed, peak = watch(["-m", "shiftlearn", command, *flags])
        forget()
        written, note = seconds(call), ""
        if command == "predict":
            floors = predict_floors()
            note = "{:.2f}x the floor: network {:.2f}, decoding {:.2f}"
            note = note.format(written / max(floors), *floors)
        row = f"`{command}` | {typed:.1f} | {peak / 1e9:.2f} | {written:.2f} | {note}"
        print(f"| {row} |", flush=True)


if __name__ == "__main__":  # `compare` starts processes, which import this file.
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda path: Path(path).absolute())
    parser.add_argument("--inputs", nargs="+", default=INPUTS, choices=INPUTS)
    parser.add_argument("--commands", nargs="+", default=COMMANDS, choices=COMMANDS)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    print(f"`shiftlearn --help`: {watch(['-m', 'shiftlearn', '--help'])[1]:.2f} s")
    for name in args.inputs:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["SHIFTLEARN_CACHE"] = f"{folder}/cache"
            report(name)
