"""How `shiftlearn fit` with `Auto` grows from 10,000 pool images to 100,000.

pip install psutil && python benchmarks/auto_scale.py DATA_FOLDER

The pool is CIFAR-10 with its mirror images. The frozen backbone is the small CNN with random
weights, since a pretrained one takes a fixed time per image that would hide all the rest.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from timed import watch

arrays = np.load(Path(sys.argv[1]) / "cifar10.npz")
images, labels = arrays["train_images"], arrays["train_labels"]
WAYS = {
    "Frozen": ["--model.backbone_rate=0", '--model.network_args={"width": 48}'],  # 384 features
    "From scratch, 200 steps": ["--trainer.max_steps=200", "--model.folds=0"],
}

print("| | Pool | Seconds | Peak memory, GB |\n|---|---|---|---|")
with tempfile.TemporaryDirectory() as folder:
    np.savez(f"{folder}/labelled.npz", train_images=images[:250], train_labels=labels[:250])
    for count in (10_000, 100_000):
        pool = np.concatenate([images, images[:, :, ::-1]])[-count:]
        np.savez(f"{folder}/pool.npz", train_images=pool, train_labels=np.zeros(count, int))
        for name, flags in WAYS.items():
            roles = f"--data.labelled={folder}/labelled.npz", f"--data.unlabelled={folder}/pool.npz"
            command = ["-m", "shiftlearn", "fit", *roles, "--model.network=small-cnn", *flags]
            _, seconds, peak = watch(command, folder, SHIFTLEARN_CACHE=f"{folder}/cache{count}")
            print(f"| {name} | {count:,} | {seconds:.0f} | {peak / 1e9:.2f} |", flush=True)
