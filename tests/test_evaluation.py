import csv
import re

import numpy as np
import pytest
import torch
from helpers import everything, fit, tiny_data, write_folder
from sklearn import metrics as reference

from shiftlearn import UASD, ClassificationData, Supervised
from shiftlearn.evaluation.classification import doubt, separation
from shiftlearn.evaluation.pool import Opinion, tally


def test_metrics_match_scikit_learn():
    method = fit(Supervised(ema_decay=0.9), steps=12).eval()
    test, ood = (everything(method.data.roles.sets[role]) for role in ("test", "ood"))
    with torch.no_grad():
        p, foreign = (method.average(s.images / 255).double().softmax(1) for s in (test, ood))
    confidence, predicted = p.max(1)
    bins = (confidence * 15).long()
    gaps = [(confidence - (predicted == test.target).double())[bins == b].sum() for b in range(16)]
    expected = {
        "test/accuracy": reference.accuracy_score(test.target, predicted),
        "test/balanced_accuracy": reference.balanced_accuracy_score(test.target, predicted),
        "test/recall/3": reference.recall_score(test.target, predicted, average=None)[3],
        "test/calibration_error": float(sum(map(abs, gaps))) / len(test),
        "test/ood_auroc": reference.roc_auc_score(
            np.r_[np.ones(len(test)), np.zeros(len(ood))], np.r_[confidence, foreign.amax(1)]
        ),
    }
    assert {key: method.metrics[key] for key in expected} == pytest.approx(expected, abs=1e-5)


def test_very_confident_predictions_still_rank():
    known, foreign = torch.tensor([[90.0, 0], [80, 0]]), torch.tensor([[70.0, 0], [0, 60]])
    assert separation(doubt(known), doubt(foreign))["auroc"] == 1


def test_pool_diagnostics():
    opinion = Opinion(torch.arange(5), torch.tensor([0, 0, 1, 1, 0]), torch.tensor([1, 1, 0, 1, 0]))
    shares = tally(opinion, truth=torch.tensor([0, 1, 1, -1, -1]))
    assert {name: pair.tolist() for name, pair in shares.items()} == {
        "pool/admitted": [3, 5],
        "pool/foreign_admitted": [1, 2],
        "pool/pseudo_label_accuracy": [1, 2],
    }


def test_a_method_sees_no_labels_but_the_labelled_ones():
    class Spy(UASD):
        def losses(self, batch):
            self.targets = {name: s.target is not None for name, s in batch.streams.items()}
            return super().losses(batch)

    method = fit(Spy(), tiny_data(), steps=12)
    assert method.targets == {"labelled": True, "unlabelled": False, "val": False}
    with (method.run_folder / "metrics.csv").open() as file:
        assert {"pool/foreign_admitted", "train/distillation"} <= set(next(csv.reader(file)))


def test_the_report_is_self_contained_and_keeps_names_as_text():
    classes = ["<script>alert(1)", "$a_{$ & b"]
    data = ClassificationData(
        write_folder("train", classes), test=write_folder("test", classes, seed=5)
    )
    page = (fit(Supervised(), data).run_folder / "report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert all(part in page for part in ("image/svg", "image/png", "Confusion matrix", "kornia"))
