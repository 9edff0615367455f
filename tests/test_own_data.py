"""Manifests, unreadable files, imbalance and starting from an earlier run."""

import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_same, cli, everything, failure, fit, loaded, weights, write_folder
from PIL import Image

import shiftlearn
from shiftlearn import UASD, ClassificationData, LinearProbe, PiModel, SegmentationData, Supervised
from shiftlearn.errors import InputError
from shiftlearn.networks.network import Network

ROWS = "img/NA/0.png,NA\nimg/NA/1.png,NA\nimg/007/0.png,007\nimg/007/1.png,007\nimg/NA/2.png,\n"
CLEAN = "path,label\n" + ROWS


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("\n", "\n\n,\n"),
        "Image\nOur survey, March\n\n File Name ,LABEL,\n" + ROWS,
        CLEAN.replace("/", "\\"),
        "path,label\n" + "\n".join(reversed(ROWS.splitlines())),
        CLEAN + CLEAN,
        CLEAN.replace("1.png,NA", "1.png,NA\nimg/NA/1.png,NA").replace("2.png,", "2.png"),
    ],
)
def test_manifests_as_spreadsheets_save_them(text):
    write_folder("set/img", ["NA", "007"])
    Path("set/list.CSV").write_bytes(text.encode())
    roles = loaded(ClassificationData("set/list.CSV"))
    assert roles.classes == ["007", "NA"]
    assert everything(roles.sets["labelled"]).target.tolist() == [0, 0, 1, 1]
    assert roles.sets["unlabelled"].files == [str(Path("set/img/NA/2.png").absolute())]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n1,2", "no header row with the columns path"),
        (b"path,kind\nimg/NA/0.png,x", "needs a column named label"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode() + b"img/NA/0.png,007", "line 7: img/NA/0.png is on line 2"),
        (CLEAN.encode() + b"img/NA/3.png,big, red", "line 7: more cells"),
        (CLEAN.encode() + b"img/gone.png,NA", "gone.png: No such file"),
        (b"path,label,role\na.png,x,tset", "line 2: the role 'tset'"),
        (b"path,label,role\na.png,,test", "line 2: a test image needs a label"),
    ],
)
def test_bad_manifests_are_named(content, message):
    write_folder("img", ["NA", "007"])
    Path("list.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        loaded(ClassificationData("list.csv"))


def test_roles_and_groups_in_a_manifest():
    write_folder("img", count=12)
    roles = ["Train"] * 8 + ["TEST"] * 2 + ["unlabeled"] * 2
    rows = [
        f"img/{name}/{i}.png,{name.upper() if i == 0 else name},{role},p{i // 2}"
        for name in ("cat", "dog")
        for i, role in enumerate(roles)
    ]
    Path("list.csv").write_text("\n".join(["path,label,role,group", *rows]))
    method = fit(UASD(), ClassificationData("list.csv"))
    assert method.description.classes == ["cat", "dog"]
    assert method.description.counts == {"labelled": 12, "unlabelled": 4, "val": 4, "test": 4}
    val = method.data.roles.sets["val"]
    assert len({int(Path(val.name(i)).stem) // 2 for i in range(4)}) == 1, "one whole group"

    Path("list.csv").write_text("\n".join(["path,label,role,group", *rows]).replace("p4", "p0"))
    with pytest.raises(InputError, match="labelled and test share the groups p0"):
        loaded(ClassificationData("list.csv"))


def test_a_manifest_of_masks():
    write_folder("img", count=2)
    Image.fromarray(np.eye(12, dtype=np.uint8)).save("mask.png")
    rows = "img/cat/0.png,mask.png,\nimg/cat/1.png,,\nimg/dog/0.png,mask.png,test"
    Path("list.csv").write_text("image,mask,role\n" + rows)
    method = fit(PiModel(network_args={"depth": 1}), SegmentationData("list.csv"), steps=1)
    assert method.description.counts == {"labelled": 1, "unlabelled": 1, "test": 1}


def test_every_unreadable_labelled_and_test_image_is_listed(capsys):
    roles = [f"--data.{role}={write_folder(role)}" for role in ("labelled", "test")]
    bad = ["labelled/cat/0.png", "labelled/dog/3.png", "test/dog/1.png"]
    for file in bad:
        Path(file).write_bytes(b"")
    message = failure(capsys, "fit", "--model=Supervised", *roles)
    assert all(file in message for file in bad)


def test_unreadable_pool_images_and_leaks_are_reported():
    data = ClassificationData(
        write_folder("train"), write_folder("pool", seed=4), test=write_folder("test", seed=8)
    )
    Path("pool/cat/2.png").write_bytes(b"x")
    header = b"IHDR" + struct.pack(">IIBBBBB", 13_000, 13_000, 8, 0, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header))
    Path("pool/huge.png").write_bytes(png + b"\0\0\0\0IDAT")
    shutil.copy("train/dog/1.png", "test/dog/copy.png")
    method = fit(PiModel(), data)
    page = (method.run_folder / "report.html").read_text()
    assert method.description.counts["unlabelled"] == 7
    for part in (
        "2 unreadable pool",
        "pool/cat/2.png",
        "past the limit",
        "1 test image",
        "copy.png",
    ):
        assert part in page


@pytest.mark.parametrize(("balanced", "share"), [(False, 0.05), (True, 0.5)])
def test_balanced_sampling(balanced, share):
    class Counting(Supervised):
        def losses(self, batch):
            drawn.append(batch.labelled.target)
            return super().losses(batch)

    drawn = []
    np.savez("set.npz", images=np.zeros((40, 8, 8), np.uint8), labels=np.arange(40) < 2)
    fit(Counting(), ClassificationData("set.npz", balanced=balanced, batch_size=200))
    assert torch.cat(drawn).float().mean() == pytest.approx(share, abs=0.05)


def test_a_run_starts_from_an_earlier_one_with_a_new_class(capsys):
    fit_on = ["fit", "--trainer.max_steps=3", "--data.labelled"]
    first = cli(*fit_on, write_folder("few"), "--model=Supervised", "--model.network=wrn-10-1")
    more = [*fit_on, write_folder("more", ["ant", "cat", "dog"], 6), "--model=Supervised"]
    second = cli(*more, f"--model.init_from={first}", "--model.lr=0")
    before, after = weights(first), weights(second)
    *_, head = (key for key in before if key.endswith(".weight"))
    assert_same(after[head][1:], before[head])
    assert_same(after["network.body.0.weight"], before["network.body.0.weight"])

    other = f"--model.init_from={first}", "--model.network=small-cnn"
    assert "holds another network" in failure(capsys, *more, *other)
    shutil.rmtree(first)
    assert shiftlearn.load(second).description.classes == ["ant", "cat", "dog"]


def test_a_frozen_backbone_keeps_its_weights_and_statistics():
    short, long = (fit(PiModel(backbone_rate=0), steps=steps).state_dict() for steps in (1, 4))
    changed = {key for key in short if not short[key].equal(long[key])}
    assert changed == {"network.body.13.weight", "network.body.13.bias"}


def test_pretrained_weights_bring_their_normalisation_and_are_not_fetched_again(monkeypatch):
    import timm

    def create(name, pretrained, **arguments):
        fetched.append(pretrained)
        return original(name, **arguments)

    fetched, original = [], timm.create_model
    monkeypatch.setattr(timm, "create_model", create)
    method = fit(Supervised(network="test_vit.r160_in1k", lr=1), steps=1)
    assert method.network.input_size == (112, 112)
    assert method.network.normalise.deviation.flatten().tolist() == [0.5] * 3
    assert {group["initial_lr"] for group in method.optimizer.param_groups} == {1, 0.002}
    shiftlearn.load(method.run_folder)
    assert fetched == [True, False]


def test_the_linear_probe_matches_logistic_regression_and_computes_features_once(monkeypatch):
    from sklearn.linear_model import LogisticRegression

    def counted(self, images):
        computed.append(len(images))
        return original(self, images)

    computed, original = [], Network.with_features
    monkeypatch.setattr(Network, "with_features", counted)
    probe = {"network": "small-cnn", "weight_decay": 0.01, "lr": 3, "normalisation": "none"}
    method = fit(LinearProbe(**probe), shiftlearn.Digits(batch_size=30), 300, precision="32-true")
    assert sum(computed) == 30 + 60 + 300 + 200
    fit(LinearProbe(**probe), shiftlearn.Digits(labels_per_class=6), precision="32-true")
    assert sum(computed) == 590 + 6

    labelled = everything(method.data.roles.sets["labelled"])
    features = (method.features("labelled") - method.centre) / method.spread
    reference = LogisticRegression(C=1 / (30 * 0.01), tol=1e-8).fit(features, labelled.target)
    ours = method.eval()(labelled.images / 255).softmax(1).detach()
    assert np.abs(ours.numpy() - reference.predict_proba(features)).max() < 0.005
