import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, cli, failure, loaded, write_folder
from PIL import Image
from test_inference import rows

from shiftlearn import ClassificationData, Study, compare
from shiftlearn.studies import plots
from shiftlearn.studies.statistics import estimate, score
from shiftlearn.studies.summary import Row

TINY = {"trainer.max_steps": 2, "trainer.accelerator": "cpu", "data.batch_size": 4}


def study(**changes):
    return replace(Study(["PiModel"], "Digits", 2, TINY, workers=0, control=False), **changes)


def finished():
    return {path: path.stat().st_mtime_ns for path in Path("study").glob("runs/*/result.json")}


def test_a_study_from_a_file():
    Path("configs").mkdir()
    Path("configs/d.yaml").write_text("data: {class_path: Digits, init_args: {pool_size: 60}}")
    Path("configs/s.yaml").write_text("""
methods:
  FixMatch:
  Wide: {class: PiModel, model.network: wrn-10-1}
data: d.yaml
seeds: 2
settings: {trainer.max_steps: 2, model.threshold: 0.5, model.lr: 1e-3}
vary: {data.mismatch: [0, 0.5]}
""")
    cli("compare", "-c", "configs/s.yaml", "--workers=0", "--data.batch_size", "4")
    runs = rows("study/results.csv")
    assert len(runs) == 2 * (3 + 3 + 2)
    assert {row["method"] for row in runs} == {"Supervised", "FixMatch", "Wide"}
    assert all(row["data.mismatch"] == "0.5" for row in runs if row["control"] == "True")
    splits = {
        (row["seed"], row["data.mismatch"], Path("study", row["folder"], "split.json").read_text())
        for row in runs
    }
    assert len(splits) == len({text for *_, text in splits}) == 4, "shared by methods, not by seeds"
    control = next(row for row in runs if row["control"] == "True")
    assert '"unlabelled": 30' in Path("study", control["folder"], "run.json").read_text()
    page = Path("study/report.html").read_text()
    assert all(part in page for part in ("Cannot tell", "foreign images deleted", "image/svg"))
    for name in ("results.md", "results.tex", "per_class.md", "per_class.tex"):
        assert "FixMatch" in Path("study", name).read_text()


def test_only_what_changed_is_run_again(monkeypatch):
    source = "from shiftlearn import Supervised\nclass Mine(Supervised):\n    x = {}\n"
    Path("mine.py").write_text(source.format(1))
    monkeypatch.syspath_prepend(Path.cwd())
    folders = {
        f"data.{role}": write_folder(role, seed=i) for i, role in enumerate(["labelled", "test"])
    }
    base = study(methods=["mine.Mine"], data="ClassificationData", settings=TINY | folders, seeds=1)

    def new_runs(changed):
        before = finished()
        compare(changed)
        assert before.items() <= finished().items()
        return len(finished()) - len(before)

    assert new_runs(base) == 2
    assert new_runs(base) == 0
    assert new_runs(replace(base, seeds=2)) == 2
    assert new_runs(replace(base, methods={"mine.Mine": {"model.lr": 0.1}})) == 1
    Path("mine.py").write_text(source.format(22))
    del sys.modules["mine"]
    assert new_runs(base) == 1
    Image.new("RGB", (12, 12)).save("test/cat/0.png")
    assert new_runs(base) == 2


def test_cross_validation_scores_each_labelled_image_once_and_keeps_groups_apart():
    write_folder("img", count=9)
    lines = [
        f"img/{c}/{i}.png,{c if i < 6 else ''},p{i % 7}" for c in ("cat", "dog") for i in range(9)
    ]
    Path("list.csv").write_text("\n".join(["path,label,group", *lines]))
    scored = []
    for fold in range(3):
        sets = loaded(ClassificationData("list.csv", fold=(fold, 3))).sets
        assert not set(sets["test"].units()) & {
            *sets["labelled"].units(),
            *sets["unlabelled"].units(),
        }
        scored += sets["test"].rows.tolist()
    assert sorted(scored) == list(range(12))

    flags = "--data.labelled=list.csv", "--trainer.max_steps=2", "--folds=3", "--workers=0"
    cli("compare", "--methods=PiModel", "--seeds=1", "--output=out", *flags)
    assert len(rows("out/results.csv")) == 6
    assert "3-fold cross-validation" in Path("out/report.html").read_text()


def test_segmentation():
    settings = TINY | {"data.count": 8, "data.image_size": 16}
    found = compare(study(methods=["AdaBN"], data="Scenes", settings=settings))
    runs = [
        float(row["test/miou"]) for row in rows("study/results.csv") if row["method"] == "AdaBN"
    ]
    assert found[1].score.mean == pytest.approx(sum(runs) / 2)


def test_tuning_gives_each_method_the_same_budget_and_picks_on_val():
    import json

    space = {"model.lr": {"low": "1e-4", "high": 0.1, "log": True}, "model.weight": [1, 10]}
    compare(study(seeds=1, tune=space, trials=3))
    for row in rows("study/results.csv"):
        trials = [
            json.loads(p.read_text())
            for p in Path("study", row["folder"]).parent.glob("*/metrics.json")
        ]
        assert len(trials) == 3
        assert float(row["val/accuracy"]) == max(trial["val/accuracy"] for trial in trials)


def test_workers_survive_a_crash_and_a_failure_is_reported():
    methods = ["users_code.Crashing", "users_code.Diverging"]
    found = compare(study(methods=methods, workers=1, settings=TINY | {"trainer.max_steps": 7}))
    assert [(row.method, row.score.splits) for row in found] == [("Supervised", 2), (methods[0], 1)]
    page = Path("study/report.html").read_text()
    assert all(part in page for part in ("3 run(s) failed", "process died", "NaN"))


def test_a_cluster_through_submitits_local_executor():
    found = compare(study(workers=1, cluster={"engine": "local", "timeout_min": 5}))
    assert [row.score.splits for row in found] == [2, 2]
    assert list(Path("study/cluster").glob("*_result.pkl"))


def test_the_shipped_study_is_valid():
    shipped = Study.read(ROOT / "configs/studies/mismatch.yaml")
    shipped.check()
    assert shipped.data_settings()[1]["data.dataset"] == "mnist"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--data Digits", "Name the methods"),
        ("--methods FixMach --data Digits", "Did you mean FixMatch"),
        ("--methods FixMatch --data Digits --model.treshold 1", "Did you mean model.threshold"),
        ("--methods FixMatch --data Digits --data.mismatch high", "mismatch"),
        ("--methods UASD --data Scenes", "does not serve segmentation"),
        ("--methods UASD --data.labelled nowhere/x", "does not exist"),
        ("--methods UASD --data Digits --output .", "holds other files"),
    ],
)
def test_bad_studies_stop_before_any_run(capsys, flags, message):
    Path("notes.txt").touch()
    assert message in failure(capsys, "compare", *flags.split())
    assert os.listdir() == ["notes.txt"]  # noqa: PTH208


def test_many_methods_get_a_line_each():
    gain = estimate([score(np.ones((4, 2, 1)), list("abcd"))] * 2)
    rows = [
        Row(f"M{k}", {"data.mismatch": 0}, False, True, gain, gain if k else None, 1, {}, "M0")
        for k in range(13)
    ]
    [figure] = plots.against("data.mismatch", rows, "Accuracy")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == [
        f"M{k}" for k in range(1, 13)
    ]
