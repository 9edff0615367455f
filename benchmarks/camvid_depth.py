"""Copies CamVid's day images with a rough depth for `DADA`, worked out from their masks.

python benchmarks/camvid_depth.py DATA_FOLDER OUTPUT

The ground is taken as flat. Anything else is as far as the ground at the foot of its column.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image

SKY, GROUND, HORIZON = 0, (3, 4), 0.45

output = Path(sys.argv[2])
shutil.copytree(Path(sys.argv[1]) / "camvid/day/train", output, copy_function=shutil.copyfile)
output.chmod(0o755)
(output / "depth").mkdir()
for file in (output / "masks").iterdir():
    mask = np.asarray(Image.open(file))
    rows = np.linspace(0, 1, len(mask))[:, None]
    foot = np.minimum.accumulate(np.where(np.isin(mask, GROUND), rows, 1)[::-1])[::-1]
    depth = np.where(mask == SKY, 60_000, 200 / np.maximum(foot - HORIZON, 0.02))
    Image.fromarray(depth.astype(np.uint16)).save(output / "depth" / file.name)
