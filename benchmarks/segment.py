"""Scores and times the algorithms of `shiftlearn segment`.

python benchmarks/classic.py PART DATA_FOLDER

`bsds` scores those for one image, `groups` co-segmentation, and `growth` times ten times the input.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat

from shiftlearn.classic import CoSand, segment
from shiftlearn.classic.algorithm import built_in
from shiftlearn.classic.cosegmentation import CoSegmentation
from shiftlearn.classic.scores import read_truth, score
from shiftlearn.classic.seeds import UNMARKED, from_box
from shiftlearn.files.masks import shrink

TUNED_ON, SCORED = ("Bus", "Cow"), ("Aero", "Car", "Sheep", "Train")
TOGETHER = {name: own for name, own in built_in().items() if issubclass(own, CoSegmentation)}
ALONE = {name: own() for name, own in built_in().items() if name not in TOGETHER}
BOX = 0.1, 0.1, 0.9, 0.9


def row(*cells):
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def photos(folder):
    return [np.asarray(Image.open(file).convert("RGB")) for file in sorted(folder.iterdir())]


def timed(algorithm, image):
    seeds = from_box(BOX, *image.shape[:2]) if algorithm.seeds == "required" else None
    start = time.process_time()
    return algorithm(image, seeds), time.process_time() - start


def bsds():
    images = photos(data / "bsds/images")
    people = [
        [own["Segmentation"][0, 0] for own in loadmat(file)["groundTruth"][0]]
        for file in sorted((data / "bsds").glob("*/*.mat"))
    ]
    keys = "covering", "rand", "variation", "boundary_f"
    row("", *keys, "ms an image")
    for name, algorithm in {"One region": None, **ALONE}.items():
        made = [timed(algorithm, x) if algorithm else (0 * x[..., 0], 0) for x in images]
        kind = algorithm.kind if algorithm else "regions"
        scores = [
            [score(mask, truth.astype(int), kind) for truth in truths]
            for (mask, _), truths in zip(made, people, strict=True)
        ]
        means = (
            np.mean([np.mean([s[key] for s in own]) for own in scores])
            if key in scores[0][0]
            else ""
            for key in keys
        )
        row(name, *means, round(1000 * np.median([seconds for _, seconds in made])))


def groups():
    table = {}
    for name in (*TUNED_ON, *SCORED):
        images = photos(data / "groups/images" / name)
        files = sorted((data / "groups/masks" / name).iterdir())
        truths = [read_truth(f, *x.shape[:2]) for f, x in zip(files, images, strict=True)]
        masks = {"All foreground": [np.ones_like(truth) for truth in truths]}
        for side in (0.5, 0.7):
            box = [(1 - side) / 2] * 2 + [(1 + side) / 2] * 2
            masks[f"A centred box, {side} a side"] = [
                from_box(box, *t.shape) == UNMARKED for t in truths
            ]
        for features in (CoSand.features, "colour"):
            group = CoSand(features=features).group(images)
            guess = [
                own[m.parts.labels] > 0.5 for own, m in zip(group.guess, group.members, strict=True)
            ]
            masks[f"The first guess, {features}"] = guess
            masks |= {f"{k}, {features}": own().masks(group) for k, own in TOGETHER.items()}
        for key, own in masks.items():
            pairs = zip(own, truths, strict=True)
            found = [
                score(shrink(m, *t.shape).astype(int), t, "objects")["jaccard"] for m, t in pairs
            ]
            table.setdefault(key, {})[name] = np.mean(found)
    row("", *SCORED, "Mean", "Tuning groups")
    for key, own in table.items():
        scored = [own[name] for name in SCORED]
        row(key, *scored, np.mean(scored), np.mean([own[name] for name in TUNED_ON]))


def growth():
    small = photos(data / "bsds/images")[0]
    large = np.asarray(
        Image.fromarray(small).resize([round(n * 10**0.5) for n in small.shape[1::-1]])
    )
    row("", "Seconds", "Ratio at ten times the input")
    for name, algorithm in ALONE.items():
        _, first, second = (timed(algorithm, image)[1] for image in (small, small, large))
        row(name, first, second / first)
    files = sorted((data / "groups/images").glob("*/*")) * 2
    with tempfile.TemporaryDirectory() as folder:
        for number, file in enumerate(files[:140]):
            Path(folder, f"{number:03}.jpg").symlink_to(file)
        files = sorted(Path(folder).iterdir())
        for name, algorithm in TOGETHER.items():  # A backbone's fixed cost would hide the rest.
            times = [time.process_time()]
            for count in (14, 140):
                segment(algorithm(features="colour"), files[:count])
                times.append(time.process_time())
            first, second = np.diff(times)
            row(name, first, second / first)


data = Path(sys.argv[2]).absolute()
{"bsds": bsds, "groups": groups, "growth": growth}[sys.argv[1]]()
