"""Strong views on one core, from uint8 to normalised floats, beside USB's Pillow pipeline.

pip install --no-deps semilearn==0.3.2
python benchmarks/view_speed.py DATA_FOLDER
"""

import statistics
import sys
import timeit
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision import transforms
from usb_peer import semilearn

from shiftlearn import Views
from shiftlearn.networks.heap import keep_freed_memory
from shiftlearn.networks.normalisation import Fixed
from shiftlearn.views import to_float

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
torch.set_num_threads(1)
keep_freed_memory()  # As in a run.


def usb(pixels):
    side = pixels.shape[1]
    pipeline = transforms.Compose(
        [
            transforms.Resize(side),
            transforms.RandomCrop(side, padding=side // 8, padding_mode="reflect"),
            transforms.RandomHorizontalFlip(),
            semilearn.datasets.augmentation.RandAugment(3, 5),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, DEVIATION),
        ]
    )
    return lambda: torch.stack([pipeline(Image.fromarray(image)) for image in pixels])


def ours(pixels):
    views, normalise = Views(rotate=0, scale=0, operations=3), Fixed(MEAN, DEVIATION)
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2)
    return lambda: normalise(views.strong(to_float(images), torch.rand(len(images)) < 0.5))


data = Path(sys.argv[1])
small = np.load(data / "cifar100.npz")["train_images"]
photos = [Image.open(file).convert("RGB") for file in sorted(data.glob("groups/images/*/*"))]
large = np.stack([photo.resize((224, 224)) for photo in photos])

print("| Side | Batch | USB, images/s | shiftlearn | Ratio |\n" + "|---" * 5 + "|")
for pixels in (small[:64], small[:448], large[:64]):
    contenders = usb(pixels), ours(pixels)
    rounds = [[timeit.timeit(run, number=1) for run in contenders] for _ in range(21)]
    theirs, own = (len(pixels) / statistics.median(times) for times in zip(*rounds, strict=True))
    print(
        f"| {pixels.shape[1]} | {len(pixels)} | {theirs:,.0f} | {own:,.0f} | {own / theirs:.1f} |"
    )
