"""From folders of files to the first step, and through `predict`, on the command line.

python benchmarks/files_speed.py DATA_FOLDER [--files 50000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("data", type=Path, help="the folder that holds cifar10.npz")
parser.add_argument("--files", type=int, default=50_000)
args = parser.parse_args()
images = np.load(args.data / "cifar10.npz")["train_images"]


def timed(title: str, *flags: object) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "shiftlearn", *map(str, flags)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    seconds = time.perf_counter() - start
    print(f"| {title} | {seconds:.1f} | {usage.ru_maxrss / 1e6:.2f} |", flush=True)
    return seconds


def fit(title: str, labelled: str, pool: str) -> float:
    flags = f"--data.labelled={labelled}", f"--data.unlabelled={pool}", "--trainer.max_steps=1"
    return timed(title, "fit", "--model=PiModel", *flags)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ["SHIFTLEARN_CACHE"] = f"{folder}/cache"
    # A child's peak memory starts at this process's, so this one must stay small.
    texture = np.random.default_rng(0).integers(20, size=(3000, 4000, 3), dtype=np.uint8)
    photo = np.asarray(Image.fromarray(images[0]).resize((4000, 3000))) // 2 + texture
    Image.fromarray(photo).save("photo.jpg", quality=90)
    for i in range(args.files + 200):
        path = Path(f"few/{i % 2}/{i}.png" if i < 200 else f"many/{i % 100}/{i}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[i % len(images)]).save(path)
    for i in range(100):
        Path(f"photos/{i % 2}").mkdir(parents=True, exist_ok=True)
        os.link("photo.jpg", f"photos/{i % 2}/{i}.jpg")
    del images, texture, photo

    print("| | Seconds | Peak memory, GB |\n|---|---|---|")
    fit("One step on 200 files, imports included", "few", "few")
    run = next(Path("runs").iterdir())
    fit(f"With a pool of {args.files:,} files, the first time", "few", "many")
    fit("The same again", "few", "many")
    fit("100 photos of 12 megapixels, the first time", "photos", "photos")
    for name, count in (("few", 200), ("many", args.files)):
        flags = f"--ckpt_path={run}", f"--input={name}", f"--output={name}.csv"
        timed(f"`predict` on {count:,} files", "predict", *flags)
