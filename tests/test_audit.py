import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import cli, failure, write_folder
from PIL import Image
from scipy.spatial.distance import cdist, cosine, jensenshannon
from test_inference import rows

from shiftlearn.evaluation.classification import separation
from shiftlearn.ood import distances, structure
from shiftlearn.ood.foreignness import foreign_share, foreignness


def blobs(classes, count):
    centres = torch.randn(10, 32, generator=torch.Generator().manual_seed(0))
    chosen = torch.tensor(classes)[torch.arange(count) % len(classes)]
    return F.normalize(centres[chosen] + 0.7 * torch.randn(count, 32))


@pytest.mark.parametrize("share", [0, 0.3, 0.6, 1])
def test_the_foreign_share_is_recovered(share):
    torch.manual_seed(0)
    foreign = round(1000 * share)
    pool = torch.cat([blobs([6, 7, 8, 9], foreign), blobs([0, 1, 2, 3], 1000 - foreign)])
    scores, held_out = foreignness(blobs([0, 1, 2, 3], 200), pool)
    found = foreign_share(scores.numpy(), held_out.numpy())
    assert found.estimate == pytest.approx(share, abs=0.08)
    assert found.low <= share <= found.high
    assert share in (0, 1) or separation(scores[foreign:], scores[:foreign])["auroc"] > 0.99


def test_mixmoods_measures_match_scipy():
    torch.manual_seed(0)
    a, b = torch.randn(2, 40, 5, dtype=torch.float64)
    edges = [np.r_[-np.inf, np.linspace(x.min(), x.max(), 16)[1:-1], np.inf] for x in a.numpy().T]
    pairs = [[np.histogram(x[:, d], edges[d])[0] for x in (a, b)] for d in range(5)]
    assert {
        name: value.item() for name, value in distances.measures(a, b).items()
    } == pytest.approx(
        {
            "l1": cdist(a, b, "cityblock").min(1).mean(),
            "l2": cdist(a, b).min(1).mean(),
            "jensen_shannon": sum(jensenshannon(*pair) for pair in pairs),
            "cosine": sum(cosine(*pair) for pair in pairs),
        }
    )


def test_the_images_to_label_cover_what_is_not_labelled():
    torch.manual_seed(0)
    picks = structure.to_label_next(blobs([0], 30), blobs([0, 1, 2, 3], 200), 3)
    assert {pick % 4 for pick in picks} == {1, 2, 3}


def test_the_audit_command(capsys):
    write_folder("train", count=10)
    write_folder("near/<script>", count=15, seed=5)
    Path("far").mkdir()
    for i in range(25):
        Image.fromarray(np.roll(np.eye(12, dtype=np.uint8) * (150 + 4 * i), i, 0)).save(
            f"far/={i}.png"
        )
    shutil.copy("train/cat/3.png", "near/copy.png")
    Image.open("train/dog/3.png").save("near/resaved.jpg", quality=100, subsampling=0)
    Path("near/broken.png").write_bytes(b"")

    command = "audit", "--labelled=train", "--unlabelled", "far", "near", "--network=small-cnn"
    cli(*command, "--output=out")
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert metrics["foreign_share"] > 0.9 > 0.4 > metrics["pool_2/foreign_share"]
    assert metrics["pool_1/distance/l2"] > metrics["pool_2/distance/l2"]
    found = {Path(row["path"]).name: row for row in rows("out/audit.csv")}
    assert len(rows("out/audit.csv")) == 25 + 32
    assert found["copy.png"]["duplicate_of"].endswith("train/cat/3.png")
    assert found["resaved.jpg"]["duplicate_of"].endswith("train/dog/3.png")
    page = Path("out/report.html").read_text()
    assert "<script>" not in page
    assert all(part in page for part in ("broken.png", "Cluster 1", "Label these next", "CyCADA"))
    assert "exists" in failure(capsys, *command, "--output=out")
