"""What choosing a checkpoint by SND costs, against choosing with the target's labels.

python benchmarks/label_free.py DATA_FOLDER SOURCE_RUN

Ten checkpoints of each run are scored on the masks of `dusk/train`, which is also the pool.
"""

import csv
import logging
import sys
import tempfile
from contextlib import redirect_stdout

from shiftlearn import DACS, DANN, MaxSquare, SegmentationData, Trainer, Views

logging.disable(logging.INFO)
camvid = f"{sys.argv[1]}/camvid"
views = Views(crop=96, scale=0.25, rotate=0, shift=0)
shared = {"init_from": sys.argv[2], "views": views, "dice": 1, "lr": 0.003, "backbone_rate": 0.1}
methods = {
    "`DACS` + histograms": DACS(translation={"kind": "histogram"}, warm_up=0, **shared),
    "`DANN`": DANN(**shared),
    "`MaxSquare`": MaxSquare(warm_up=0, **shared),
}
print("| | By labels | By SND | The last | The mean |\n" + "|---" * 5 + "|")
for name, method in methods.items():
    roles = f"{camvid}/day/train", f"{camvid}/dusk/train", f"{camvid}/dusk/train"
    data = SegmentationData(*roles, ignore_index=11, image_size=(144, 192), batch_size=4)
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(None):
        options = {"default_root_dir": folder, "enable_progress_bar": False}
        Trainer(max_steps=100, keep_best="snd", **options).fit(method, data)
        rows = list(csv.DictReader((method.run_folder / "metrics.csv").read_text().splitlines()))
    miou, snd = ([float(row[key]) for row in rows if row[key]] for key in ("val/miou", "pool/snd"))
    cells = max(miou), miou[snd.index(max(snd))], miou[-1], sum(miou) / len(miou)
    print(f"| {name} | {' | '.join(f'{100 * cell:.1f}' for cell in cells)} |", flush=True)
