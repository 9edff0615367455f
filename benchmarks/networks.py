"""Each of our segmentation heads on CamVid by day, for the same short run.

python benchmarks/networks.py DATA_FOLDER [NETWORK ...]
"""

import logging
import sys
import tempfile
import time
from contextlib import redirect_stdout

import torch

from shiftlearn import SegmentationData, Supervised, Trainer, Views
from shiftlearn.networks.heads import HEADS

SWIN = "upernet/swin_tiny_patch4_window7_224.ms_in1k"
ARGUMENTS = {f"{head}/resnet18.a1_in1k": {"stages": 4} for head in HEADS}
ARGUMENTS[SWIN] = {"decoder_channels": 64}

logging.disable(logging.INFO)
torch.set_num_threads(1)
day = f"{sys.argv[1]}/camvid/day"
print(
    "| Network | mIoU | Parameters, millions | Images a second | Seconds a run |\n"
    + "|---" * 5
    + "|"
)
for name in sys.argv[2:] or ARGUMENTS:
    method = Supervised(
        network=name,
        network_args=ARGUMENTS.get(name),
        views=Views(crop=96, scale=0.25, rotate=0, shift=0),
        lr=0.004,
        backbone_rate=0.03 if name == SWIN else 0.1,
        dice=1,
    )
    data = SegmentationData(
        f"{day}/train", test=f"{day}/test", ignore_index=11, image_size=(144, 192), batch_size=4
    )
    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(None):
        Trainer(max_steps=200, default_root_dir=folder, enable_progress_bar=False).fit(method, data)
    trained, images = time.process_time(), torch.rand(8, 3, 144, 192)
    with torch.inference_mode():
        for _ in range(3):
            method.eval()(images)
    rate = 3 * len(images) / (time.process_time() - trained)
    size = sum(p.numel() for p in method.network.body.parameters()) / 1e6
    cells = f"`{name.split('/')[0]}`", f"{100 * method.metrics['test/miou']:.1f}", f"{size:.1f}"
    print(f"| {' | '.join(cells)} | {rate:.0f} | {trained - start:.0f} |", flush=True)
