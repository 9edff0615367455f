import csv
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import cli, everything, failure, fit, loaded, tiny_data, tiny_method, write_folder
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import jaccard_score
from torch import nn

import shiftlearn
from shiftlearn import ClassificationData, Description, SegmentationData, Supervised
from shiftlearn.files import workers
from shiftlearn.inference.predict import _spans


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def export_role(data, role, root):
    """Write a role of generated data as files of differing sizes."""
    samples = everything(loaded(data).sets[role])
    for i, (image, target) in enumerate(zip(samples.images, samples.target, strict=True)):
        size = (40 + i, 44 + i)
        picture = Image.fromarray(image.permute(1, 2, 0).squeeze().numpy()).resize(size)
        files = {f"{target}/{i}.png": picture}
        if target.ndim:
            mask = Image.fromarray(target.numpy()).resize(size, Image.Resampling.NEAREST)
            files = {f"images/{i}.png": picture, f"masks/{i}.png": mask}
        for name, content in files.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            content.save(Path(root, name))
    return root


@pytest.mark.parametrize("name", ["Supervised", "LinearProbe"])
def test_predicted_labels_reproduce_the_test_score(name, capsys):
    folders = [export_role(tiny_data(), role, role) for role in ("labelled", "test")]
    method = fit(
        tiny_method(name), ClassificationData(folders[0], test=folders[1], image_size=16), 30
    )
    Path("test/broken.jpg").write_bytes(b"x")
    cli(
        "predict",
        "--ckpt_path",
        method.run_folder / "last.ckpt",
        "--input=test",
        "--output=out/p.csv",
    )
    assert "broken.jpg" in capsys.readouterr().err
    found = rows("out/p.csv")
    assert list(found[0]) == ["path", "label", "confidence", "foreignness"]
    right = [Path(row["path"]).parent.name == row["label"] for row in found]
    assert 0.3 < np.mean(right) == pytest.approx(method.metrics["test/accuracy"])

    with pytest.warns(UserWarning, match="broken.jpg"):
        in_python = shiftlearn.load(method.run_folder).predict("test")
    assert [p.label for p in in_python] == [row["label"] for row in found]


def test_predicted_masks_reproduce_the_test_score_and_serve_as_labels():
    folders = [export_role(tiny_data("segmentation"), role, role) for role in ("labelled", "test")]
    data = SegmentationData(folders[0], test=folders[1], image_size=32)
    method = fit(tiny_method("Supervised", "segmentation"), data, 30)
    cli("predict", "--ckpt_path", method.run_folder, "--input=test", "--output=out")
    names = [file.name for file in Path("test/masks").iterdir()]
    truth, predicted = (
        np.concatenate([np.ravel(Image.open(f"{root}/masks/{name}")) for name in names])
        for root in ("test", "out")
    )
    assert jaccard_score(truth, predicted, average="macro") == pytest.approx(
        method.metrics["test/miou"]
    )
    cli("predict", "--ckpt_path", method.run_folder, "--input=test", "--output=crf", "--crf")
    refined = np.concatenate([np.ravel(Image.open(f"crf/masks/{name}")) for name in names])
    assert 0.5 < (refined == predicted).mean() < 1
    assert Image.open("out/overlays/2.jpg").size == (42, 46)
    assert (
        len(loaded(SegmentationData(["test/images", "out/masks"], classes=5)).sets["labelled"]) == 5
    )


def test_a_large_image_is_read_in_windows_at_the_scale_of_training():
    method = Supervised(network=nn.Identity(), normalisation="none")
    method.build_for(Description("segmentation", list("rgb"), 16, 24, 3, True, {}, {}, largest=400))
    labels = np.random.default_rng(0).integers(3, size=(70, 101))
    Image.fromarray(255 * np.eye(3, dtype=np.uint8)[labels]).save("large.png")
    sizes = set()
    method.network.register_forward_pre_hook(lambda _, inputs: sizes.add(inputs[0].shape[2:]))
    [(_, mask)] = method.predict("large.png")
    assert np.array_equal(mask, labels)
    assert sizes == {(16, 24)}


@given(st.integers(1, 500), st.integers(2, 100))
def test_windows_decide_each_pixel_once(length, window):
    spans = _spans(length, window)
    assert [i for _, part in spans for i in range(length)[part]] == list(range(length))
    assert all(
        whole.start <= part.start and part.stop <= whole.stop <= length for whole, part in spans
    )


def test_processes_predict_as_threads_do(monkeypatch):
    write_folder("train", count=20)
    method = fit(Supervised(), ClassificationData("train"))
    threads = method.predict("train")
    monkeypatch.setattr(workers, "PROCESSES_FROM", 2)
    monkeypatch.delattr(workers, "ahead")
    assert len(threads) == 40
    assert method.predict("train") == threads


def test_names_stay_text_and_nothing_is_overwritten(capsys):
    classes = ["=1+1", "@cmd"]
    folder = fit(Supervised(), ClassificationData(write_folder("train", classes)), 60).run_folder
    command = "predict", "--ckpt_path", folder
    cli(*command, "--input=train", "--output=p.csv")
    assert {row["label"] for row in rows("p.csv")} == {"'=1+1", "'@cmd"}
    assert loaded(ClassificationData("p.csv")).classes == classes, "it reads back as a manifest"

    assert "exists" in failure(capsys, *command, "--input=train", "--output=p.csv")
    for given_, output in (
        ("p.csv", "p.csv"),
        ("train", "train/@cmd/0.png"),
        ("train", folder / "last.ckpt"),
    ):
        message = failure(capsys, *command, "--input", given_, "--output", output, "--overwrite")
        assert "would overwrite the input" in message
    cli(*command, "--input=train/@cmd/0.png", "--output=p.csv", "--overwrite")
    assert len(rows("p.csv")) == 1


@pytest.mark.parametrize(
    ("name", "task", "settings"),
    [
        (
            "UASD",
            "classification",
            {"normalisation": "gcn-zca", "ema_decay": 0.9, "network": "cnn-13"},
        ),
        ("LinearProbe", "classification", {"network": "test_vit", "input_size": 32}),
        ("Auto", "classification", {"backbone_rate": 0}),
        ("DUQ", "classification", {}),
        ("DeepCoTraining", "segmentation", {}),
        ("MinEnt", "segmentation", {"network": "deeplab-v2/resnet10t", "network_args": {}}),
    ],
)
def test_export(name, task, settings):
    method = fit(tiny_method(name, task, **settings), tiny_data(task), 2).eval()
    cli("export", "--ckpt_path", method.run_folder, "--output=model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    assert (
        json.loads(session.get_modelmeta().custom_metadata_map["classes"])
        == method.description.classes
    )
    images = everything(method.data.roles.sets["test"]).images[:5] / 255
    [logits] = session.run(None, {"images": images.numpy()})
    torch.testing.assert_close(
        torch.tensor(logits), method.predictions(images)[""], atol=1e-3, rtol=1e-3
    )
    assert b"site-packages" not in Path("model.onnx").read_bytes()
