import csv

import numpy as np
import pytest
import torch
import yaml
from helpers import (
    SaveAt,
    assert_same,
    cli,
    failure,
    fit,
    metrics,
    tiny_data,
    trainer,
    weights,
    write_folder,
)
from rigs import DenseRig, Rig, bce, ce, mean

import shiftlearn
from shiftlearn import VAT, Auto, ClassificationData, Description, LinearProbe, Study, compare
from shiftlearn.methods.auto.labelling import PoolLabeller, say
from shiftlearn.methods.parts.translation import match_histograms
from shiftlearn.networks import BACKBONE
from shiftlearn.ood import graph

approx = pytest.approx
FROZEN = {"network": "small-cnn", "backbone_rate": 0}


def blobs(*counts, seed=0):
    """Noisy points around the axes, `counts[k]` of them around the k-th, and each one's axis."""
    axis = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    noise = torch.randn(len(axis), 64, generator=torch.Generator().manual_seed(seed))
    return torch.eye(64)[axis] + 0.15 * noise + 0.03, axis


LABELLED, TRUTH = blobs(4, 4, 4, seed=1)
LABELS = torch.eye(3)[TRUTH]


def test_spreading_solves_zhous_equation():
    points = torch.nn.functional.normalize(blobs(10, 10)[0])
    edges = torch.zeros(20, 20).scatter_(1, (points @ points.T).topk(4).indices[:, 1:], 1)
    edges, seeds = edges + edges.T, torch.eye(20)[:, [0, 19]]
    scale = edges.sum(1).rsqrt()
    solved = torch.linalg.solve(torch.eye(20) - 0.8 * scale[:, None] * edges * scale, seeds)
    found = graph.Graph(points, 3).spread(seeds, 0.8, 100)
    torch.testing.assert_close(found, solved / solved.sum(1, keepdim=True))


@pytest.mark.parametrize("anchors", [12_000, 150])
def test_an_imbalanced_pool_is_labelled_without_its_foreign_images(anchors, monkeypatch):
    monkeypatch.setattr(graph, "MOST_ANCHORS", anchors)
    pool, axis = blobs(300, 60, 30, 200)
    labeller = PoolLabeller(LABELLED, pool - 0.03 * (axis == 3)[:, None])
    assert (labeller(LABELS).argmax(1) == axis)[axis < 3].float().mean() > 0.97
    assert (labeller.belongs(LABELS) == (axis < 3)).float().mean() > 0.9


def test_a_pool_of_look_alikes_is_set_aside():
    pool, axis = blobs(0, 0, 0, 100, 100, 100)
    labeller = PoolLabeller(LABELLED, pool + 0.4 * torch.eye(64)[axis - 3])
    assert labeller.belongs(LABELS).float().mean() > 0.9
    assert not labeller(LABELS).any()


def test_a_class_weighs_alike_however_many_pool_images_it_has():
    weights, part = say(torch.eye(3)[[0] * 950 + [1] * 50], LABELS)
    assert part.tolist() == approx([0.76, 0.4, 0])
    assert [weights[:950].sum(), weights[950:].sum()] == approx([0.76 / 3, 0.4 / 3])


def test_the_loss_from_scratch():
    rig = Rig(Auto, weight=2)
    method, pool = rig.method, rig.batch.unlabelled.index
    method.labels, method.drawn, method.harmful = torch.eye(3)[[0, 2, 2, 1]], 1.0, False
    method.targets.copy_(torch.tensor([[1, 0, 0], [0, 0, 0], [0.2, 0.8, 0], [0, 0, 1]]))
    *views, weak, strong = rig.run()
    labelled, y, w = torch.cat(views), rig.y.repeat(2), say(method.targets, method.labels)[0][pool]
    o, other = (rig.heads["inlier"](rig.f(view)).sigmoid() for view in (weak, strong))
    accepted = [i for i in range(4) if o[i, rig.p(weak)[i].argmax()] > 0.5]
    rig.expect(
        supervised=mean(map(ce, y, rig.p(labelled))),
        consistency=((o - other) ** 2).sum() / 4 + 0.1 * bce(o, o).mean(),
        pseudo_label=2
        * sum(w[i] * ce(method.targets[pool[i]], rig.p(strong)[i]) for i in accepted),
        labels_alone=mean(map(ce, y, method.twin(labelled).softmax(1))),
    )


def test_on_a_frozen_backbone_the_twin_is_a_linear_probe_and_the_run_resumes():
    data = {"pool_size": 300, "labels_per_class": 4, "mismatch": 0}
    auto = fit(Auto(**FROZEN, lr=1), tiny_data(**data), 20, callbacks=SaveAt(7, "7.ckpt"))
    probe = fit(LinearProbe(network="small-cnn", lr=1), tiny_data(**data, batch_size=3), 20)
    torch.testing.assert_close(
        auto.network.branches["alone"].weight, probe.network.head.weight, atol=1e-3, rtol=0
    )
    assert auto.metrics["test/labels_alone/accuracy"] == probe.metrics["test/accuracy"]
    assert 0 < auto.metrics["cv/labels_alone/accuracy"] < 1

    resumed = fit(Auto(**FROZEN, lr=1), tiny_data(**data), 20, ckpt_path="7.ckpt")
    assert_same(weights(resumed.run_folder), weights(auto.run_folder))
    alone = shiftlearn.load(auto.run_folder)
    trainer(detectors=["knn"]).test(alone, tiny_data(**data), verbose=False)
    assert alone.metrics["test/accuracy"] == auto.metrics["test/accuracy"]


@pytest.mark.parametrize("settings", [{}, FROZEN])
def test_cross_validation_never_sees_the_held_out_labels(settings):
    """Random labels can be learned by heart, but not predicted."""
    images = np.random.default_rng(0).integers(0, 256, (60, 8, 8), np.uint8)
    np.savez("noise.npz", train_images=images, train_labels=np.arange(60) % 3)
    data = ClassificationData(labelled="noise.npz", labels_per_class=10, batch_size=16)
    still = shiftlearn.Views(0, 0, 0, operations=0, cutout=0)
    method = fit(Auto(views=still, unlabelled_ratio=0.5, **settings), data, 25).eval()
    seen = data.roles.sets["labelled"].take(np.arange(30))
    assert (method(seen.images / 255).argmax(1) == seen.labels).float().mean() > 0.7
    assert max(method.metrics["cv/accuracy"], method.metrics["cv/labels_alone/accuracy"]) < 0.55


@pytest.mark.parametrize("settings", [{"network_args": {"dropout": 0}}, FROZEN])
def test_harm_in_cross_validation_sets_the_pool_aside(settings, monkeypatch):
    marks = torch.tensor([[0] * 5 + [1] * 25, [1] * 30])
    monkeypatch.setattr("shiftlearn.methods.auto.verdict.cross_validate", lambda *_: marks)
    method = fit(Auto(**settings), tiny_data(pool_size=300, val_per_class=0, test_per_class=0))
    assert method.metrics["pool/used"] == 0
    alone = method.twin.head if method.twin else method.network.branches["alone"]
    assert_same(method.network.head.weight, alone.weight)
    assert "did harm in cross-validation" in (method.run_folder / "report.html").read_text()


def test_fit_with_no_model_says_what_became_of_the_pool(capsys):
    folders = (
        f"--data.labelled={write_folder('train')}",
        f"--data.unlabelled={write_folder('=pool', count=15, seed=7)}",
    )
    run = cli(
        "fit", *folders, "--model.pretrained=false", "--trainer.max_steps=6", "--data.batch_size=4"
    )
    said = capsys.readouterr().out
    assert "In cross-validation on 8 labelled images" in said
    assert (
        yaml.safe_load((run / "config.yaml").read_text())["model"]["init_args"]["network"]
        == "small-cnn"
    )
    rows = list(csv.DictReader((run / "pool.csv").read_text().splitlines()))
    used = [row for row in rows if row["used"] == "1"]
    assert (len(rows), len(used)) == (30, round(30 * metrics(run)["pool/used"]))
    assert all(f"/{row['label']}/" in row["path"] for row in used)
    assert f"{len(used)} of 30 pool images were used" in said


@pytest.mark.parametrize(("labels", "pool"), [(1, 1), (1, 30), (2, 2)])
@pytest.mark.parametrize("settings", [{}, FROZEN])
def test_the_fewest_images(labels, pool, settings):
    data = ClassificationData(
        labelled="digits", classes=[0, 1], labels_per_class=labels, pool_size=pool, batch_size=2
    )
    method = fit(Auto(**settings), data, 3)
    assert ("cv/accuracy" in method.metrics) == (labels > 1)


@pytest.mark.parametrize(
    ("side", "channels", "network", "size"),
    [
        (28, 1, "small-cnn", None),
        (32, 3, BACKBONE, 168),
        (64, 1, BACKBONE, 168),
        (224, 3, BACKBONE, 224),
    ],
)
def test_photos_get_a_frozen_backbone(side, channels, network, size):
    method = Auto(lr=3)
    method.choose(Description("classification", ["a", "b"], side, side, channels, True, {}, {}))
    found = [method.settings()[key] for key in ("network", "input_size", "backbone_rate", "lr")]
    assert found == [network, size, 0 if size else 1, 3]


def test_without_a_download_it_names_the_way_from_scratch(capsys, monkeypatch):
    def offline(*args, **kwargs):
        raise OSError("no connection")

    monkeypatch.setattr("timm.create_model", offline)
    folders = (
        f"--data.labelled={write_folder('train')}",
        f"--data.unlabelled={write_folder('pool', seed=7)}",
    )
    assert "train from scratch: --model.network small-cnn" in failure(capsys, "fit", *folders)


def test_a_study_with_another_baseline():
    settings = {
        "trainer.max_steps": 2,
        "model.network": "small-cnn",
        "model.backbone_rate": 0,
        "data.mismatch": 0,
    }
    study = Study(["Auto"], "Digits", 2, settings, workers=0, baseline="LinearProbe")
    assert [(row.method, row.verdict, row.fair) for row in compare(study)] == [
        ("LinearProbe", "baseline", False),
        ("Auto", "cannot tell", True),
    ]


def test_auto_segments_across_domains_and_says_so(capsys):
    folder = cli(
        "fit",
        "--data=Scenes",
        "--data.image_size=24",
        "--data.count=60",
        "--data.batch_size=4",
        "--model.pretrained=false",
        '--model.network_args={"depth": 1}',
        "--model.lr=0.02",
        "--trainer.max_steps=120",
    )
    found = metrics(folder)
    assert found["test/miou"] > found["test/labels_alone/miou"] + 0.1
    assert "The pool helped (" in capsys.readouterr().out


def test_autos_segmenter_matches_tones_and_has_vats_term():
    auto, vat = DenseRig(Auto).run(), DenseRig(VAT, dice=1).run()
    toned = auto.body(match_histograms(auto.s, auto.t))
    auto.expect(supervised=vat.method.supervised(auto.batch, toned))
    assert_same(auto.terms["adversarial"], vat.terms["adversarial"])
    assert_same(auto.terms["labels_alone"], vat.terms["supervised"])
