"""The audit on CIFAR-10's animals, with 25 labels each and vehicles in the pool.

python benchmarks/audit_accuracy.py DATA_FOLDER
"""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from shiftlearn import audit

POOL, ANIMALS = 2000, range(2, 8)
arrays = np.load(Path(sys.argv[1]) / "cifar10.npz")
images, labels = arrays["test_images"], arrays["test_labels"]

print("| Foreign share | Estimates | Intervals that hold it | AUROC |\n|---|---|---|---|")
for share in (0, 0.3, 0.6):
    estimates, held, aurocs = [], 0, []
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(len(labels))
        own = np.concatenate([order[labels[order] == animal][:25] for animal in ANIMALS])
        rest = order[~np.isin(order, own)]
        is_animal, count = np.isin(labels[rest], ANIMALS), round(POOL * share)
        pool = np.concatenate([rest[~is_animal][:count], rest[is_animal][: POOL - count]])
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/own.npz", images=images[own])
            np.savez(f"{folder}/pool.npz", images=images[pool])
            metrics = audit(f"{folder}/own.npz", f"{folder}/pool.npz", folder)
            with Path(folder, "audit.csv").open() as file:
                scores = [float(row["foreignness"]) for row in csv.DictReader(file)]
        estimates.append(f"{metrics['foreign_share']:.0%}")
        held += metrics["foreign_share_low"] <= share <= metrics["foreign_share_high"]
        aurocs += [roc_auc_score(np.arange(POOL) < count, scores)] if count else []
    spread = f"{min(aurocs):.3f} to {max(aurocs):.3f}" if aurocs else ""
    print(f"| {share:.0%} | {', '.join(estimates)} | {held} of 5 | {spread} |", flush=True)
