"""The detectors beside pytorch-ood's, ensembles, and the answer "unknown"."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    cli,
    everything,
    failure,
    fit,
    metrics,
    pictures,
    tiny_data,
    tiny_method,
    trainer,
    write_folder,
)
from PIL import Image
from pytorch_ood import detector as peer
from sklearn.metrics import roc_auc_score

import shiftlearn
from shiftlearn import ClassificationData, Supervised
from shiftlearn.errors import InputError
from shiftlearn.evaluation.classification import separation
from shiftlearn.inference.rejection import threshold
from shiftlearn.ood.detectors import DETECTORS, Detectors
from shiftlearn.ood.gaussians import Gaussians

ON_ANY = set(DETECTORS) - {"own", "ensemble"}


def test_each_detector_agrees_with_pytorch_ood():
    data = tiny_data(labels_per_class=100, pool_size=None, mismatch=0, test_per_class=30)
    method = fit(Supervised(network_args={"width": 4}), data, 60).eval()
    trainer().test(method, data, verbose=False)
    labelled, known, foreign = (everything(data.roles.sets[r]) for r in ("labelled", "test", "ood"))

    def encoder(images):
        return method.network.with_features(images)[1]

    with torch.no_grad():
        bank = encoder(labelled.images / 255), labelled.labels
    references = {
        "softmax": peer.MaxSoftmax(method.network),
        "energy": peer.EnergyBased(method.network),
        "odin": peer.ODIN(method.network),
        "mahalanobis": peer.Mahalanobis(encoder).fit_features(*bank),
        "mahalanobis_odin": peer.MahalanobisODIN(encoder, eps=0.0014).fit_features(*bank),
        "knn": peer.KNN(encoder).fit_features(*bank),
    }
    truth = np.arange(len(known) + len(foreign)) >= len(known)
    for name, reference in references.items():
        scores = reference(torch.cat([known.images, foreign.images]) / 255).detach()
        expected = roc_auc_score(truth, scores)
        assert method.metrics[f"test/ood/{name}/auroc"] == pytest.approx(expected, abs=1e-3), name


def test_the_metrics_count_foreign_images_as_positive():
    found = separation(torch.tensor([1.0, 2, 3, 5]), torch.tensor([4.0, 6]))
    assert found == pytest.approx(
        {"auroc": 7 / 8, "aupr": 0.5 + (1 / 2 + 2 / 3) / 4, "fpr95": 0.25}
    )


@pytest.mark.parametrize("dropout", [0, 0.5])
def test_dropout_is_the_entropy_of_the_mean_and_leaves_the_network_alone(dropout, monkeypatch):
    monkeypatch.setattr("shiftlearn.ood.detectors.DROPOUT_PASSES", 600)
    method = fit(Supervised(network_args={"width": 4, "dropout": dropout}), steps=40).eval()
    images = everything(method.data.roles.sets["test"]).images[:4] / 255
    logits, features = method.network.with_features(images)
    masks = 2 * (torch.rand(4000, *features.shape) < 0.5)
    p = method.network.head(masks * features).softmax(2).mean(0).detach()
    scores = Detectors(method, ["dropout"])(images)[1]["dropout"]
    assert scores.tolist() == pytest.approx((-p * p.log()).sum(1).tolist(), abs=0.06)
    assert method.network(images).equal(logits)


def test_mahalanobis_with_fewer_images_than_features():
    generator = torch.Generator().manual_seed(0)
    known, labels = torch.randn(60, 100, generator=generator), torch.arange(60) % 3
    distances = Gaussians(known[:30], labels[:30]).distance(known[30:])
    assert 70 < distances.median() < 200, "about the number of features"
    assert Gaussians(known[:3], labels[:3]).distance(known).isfinite().all()


def test_an_ensemble_with_scores_of_its_own():
    first, second = (fit(tiny_method(name), steps=12) for name in ("OpenMatch", "Supervised"))
    folder = cli("test", "--ckpt_path", first.run_folder, "--ensemble", second.run_folder)
    found = metrics(folder)
    assert {key.split("/")[2] for key in found if key.startswith("test/ood/")} == set(DETECTORS)
    assert found["test/checkpoint_2/accuracy"] == second.metrics["test/accuracy"]
    assert "mahalanobis_odin" in (folder / "report.html").read_text()

    known, foreign = (everything(first.data.roles.sets[role]) for role in ("test", "ood"))
    with torch.no_grad():
        images = torch.cat([known.images, foreign.images]) / 255
        p = sum(method.eval()(images).softmax(1) for method in (first, second)) / 2
    expected = roc_auc_score(np.arange(len(p)) >= len(known), (-p * p.log()).sum(1))
    assert found["test/ood/ensemble/auroc"] == pytest.approx(expected, abs=1e-3)
    assert found["test/accuracy"] == pytest.approx(
        (p[: len(known)].argmax(1) == known.labels).float().mean()
    )


def test_the_threshold_rejects_the_chosen_share_of_new_images():
    scores = torch.rand(4000, 20, generator=torch.Generator().manual_seed(0))
    rejected = [row[0] > threshold(row[1:], 0.1) for row in scores]
    assert np.mean(rejected) == pytest.approx(0.1, abs=0.015)


@pytest.fixture
def run():
    folders = {
        "labelled": write_folder("train", count=8),
        "val": write_folder("val", count=10, seed=5),
    }
    write_folder("new", seed=9)
    Image.fromarray(pictures(1)[0] // 128 * 255).save("new/odd.png")
    return fit(Supervised(), ClassificationData(**folders), 30).run_folder


def labels(*flags):
    cli("predict", "--output=out.csv", "--overwrite", "--ckpt_path", *flags)
    with Path("out.csv").open() as file:
        return {row["path"].rpartition("/")[2]: row["label"] for row in csv.DictReader(file)}


def test_predict_answers_unknown(run, capsys):
    flags = run, "--input=new", "--detector=mahalanobis", "--reject=0.05"
    found = labels(*flags)
    assert found["odd.png"] == "unknown"
    assert "dog" in found.values()
    for detector in ON_ANY - {"dropout"}:
        answers = shiftlearn.load(run).predict("val", detector=detector, reject=0.25)
        assert sum(answer.label == "unknown" for answer in answers) in (4, 5), detector

    shutil.move("train", "moved")
    assert "Give --data.labelled" in failure(
        capsys, "predict", "--output=o.csv", "--ckpt_path", *flags
    )
    assert labels(*flags, "--data.labelled=moved", "--data.val=val") == found

    tested = cli("test", "--ckpt_path", run, "--data.test=val", "--data.ood=new")
    assert "test/ood/odin/aupr" in metrics(tested)
    assert "Mahalanobis and kNN were left out" in (tested / "report.html").read_text()


def test_what_cannot_be_done_is_named(run):
    other = fit(Supervised(), ClassificationData(labelled=write_folder("b", ("cat", "Unknown"))))
    plain = fit(Supervised(), ClassificationData(labelled="train"))
    for method, options, message in [
        (
            shiftlearn.load(run),
            {"reject": 0.01},
            "takes 99 val images to measure, and there are 20",
        ),
        (shiftlearn.load(run), {"reject": 5}, "share between 0 and 1"),
        (plain, {"reject": 0.1}, "The run had none. Give --data.val"),
        (plain, {"detector": "own"}, "Supervised has no score of its own"),
        (plain, {"detector": "ensemble"}, "needs --ensemble"),
        (plain, {"detector": "KNNs"}, "Did you mean knn"),
        (other, {"reject": 0.1}, 'called "unknown"'),
    ]:
        with pytest.raises(InputError, match=message):
            method.predict("new", **options)
    with pytest.raises(InputError, match="cannot join the ensemble"):
        shiftlearn.load(run, ensemble=[other.run_folder])
