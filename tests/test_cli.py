import json
import shutil
from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
import yaml
from helpers import (
    METHODS,
    ROOT,
    assert_same,
    cli,
    failure,
    metrics,
    pictures,
    tiny_data,
    tiny_flags,
    weights,
    write_folder,
)

from shiftlearn import UASD
from shiftlearn.networks import is_built_in
from shiftlearn.networks.catalogue import DEFAULTS

FILES = {
    "config.yaml",
    "last.ckpt",
    "metrics.csv",
    "metrics.json",
    "report.html",
    "run.json",
    "split.json",
}


def test_the_demo_learns_and_says_where_the_report_is(capsys):
    folder = cli("fit", "--model", "UASD", "--data", "Digits", "--trainer.max_steps=150")
    output = capsys.readouterr().out
    assert {file.name for file in folder.iterdir()} == FILES
    assert metrics(folder)["test/accuracy"] > 0.75
    assert "150/150" in output
    accuracy, report = output.splitlines()[-2:]
    assert accuracy == f"test accuracy: {metrics(folder)['test/accuracy']:.1%}"
    assert report == f"Report: {folder.absolute() / 'report.html'}"
    facts = json.loads((folder / "run.json").read_text())
    assert facts["versions"]["torch"].split("+")[0] == torch.__version__.split("+")[0]
    assert len(set(facts["data"]["fingerprints"].values())) == 5


def test_a_runs_config_repeats_it_and_another_seed_does_not():
    first = cli("fit", *tiny_flags("FixMatch"), "--seed_everything=3")
    assert_same(weights(cli("fit", "-c", first / "config.yaml")), weights(first))
    other = cli("fit", "-c", first / "config.yaml", "--seed_everything=4")
    with pytest.raises(AssertionError):
        assert_same(weights(other), weights(first))


def test_scoring_needs_neither_the_training_images_nor_the_same_folder(monkeypatch):
    roles = [f"--data.{role}={write_folder(role)}" for role in ("labelled", "val", "test")]
    folder = cli("fit", "--model=Supervised", *roles, "--trainer.max_steps=3").absolute()
    shutil.rmtree("labelled")
    monkeypatch.chdir(write_folder("elsewhere", ["dog"]))
    scored = metrics(cli("validate", "--ckpt_path", folder)) | metrics(
        cli("test", "--ckpt_path", folder)
    )
    assert scored == metrics(folder)
    other = metrics(
        cli("test", "--ckpt_path", folder, "--data.test", write_folder("more", ["dog"]))
    )
    assert "test/recall/dog" in other
    assert "test/recall/cat" not in other


@pytest.mark.parametrize(
    "network",
    ["users_code.Linear", '{"class_path": "users_code.Linear", "init_args": {"num_classes": 6}}'],
)
def test_the_users_own_classes_run_by_class_path(capsys, network):
    own = "--model=users_code.EntropyMinimisation", f"--model.network={network}"
    folder = cli(
        "fit",
        *tiny_flags("users_code.EntropyMinimisation"),
        own[1],
        "--model.weight=0.3",
        "--model.network_args=null",
    )
    assert "train/entropy" in (folder / "metrics.csv").read_text()
    assert "name it: --model users_code.EntropyMin" in failure(
        capsys, "test", "--ckpt_path", folder
    )
    assert "give it again" in failure(capsys, "test", "--ckpt_path", folder, own[0])
    for again in (own, ("-c", folder / "config.yaml")):
        tested = metrics(cli("test", "--ckpt_path", folder, *again, "--trainer.detectors=[]"))
        assert tested.items() <= metrics(folder).items()


def test_lightnings_own_trainer_works_too():
    class Short(UASD):
        default_steps = 5

    method, data = Short(), tiny_data()
    trainer = lightning.Trainer(accelerator="cpu")
    trainer.fit(method, data)
    assert trainer.global_step == 5
    assert {file.name for file in method.run_folder.iterdir()} == FILES
    fitted = method.metrics
    assert trainer.test(method, data)[0]["test/accuracy"] == pytest.approx(fitted["test/accuracy"])


def test_epochs_become_steps():
    flags = [flag for flag in tiny_flags("Supervised") if "max_steps" not in flag]
    folder = cli("fit", *flags, "--trainer.max_epochs=2")
    assert torch.load(folder / "last.ckpt")["global_step"] == 2 * 4  # 30 images in eights


RECIPES = {
    path: yaml.safe_load(path.read_text()) for path in sorted(ROOT.glob("configs/methods/*.yaml"))
}


def test_every_method_has_a_config():
    assert {recipe["model"]["class_path"] for recipe in RECIPES.values()} == set(METHODS)


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_method_configs_run(path, no_plots):
    name = RECIPES[path]["model"]["class_path"]
    task = "segmentation" if "class_path" in RECIPES[path]["data"] else "classification"
    small = f"--model.network={DEFAULTS[task]}"  # Quick, and needs no download.
    folder = cli("fit", "-c", path, *tiny_flags(name, task, 4), "--data.batch_size=2", small)
    ran = yaml.safe_load((folder / "config.yaml").read_text())["model"]["init_args"]
    assert ran["schedule"] == RECIPES[path]["model"]["init_args"]["schedule"]
    assert is_built_in(RECIPES[path]["model"]["init_args"]["network"])


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/data/[cm]*.yaml")), ids=lambda path: path.stem
)
def test_data_configs_compose_with_a_method(path):
    names = "airplane automobile bird cat deer dog frog horse ship truck".split()
    parts = {"train_labels": np.arange(60_000) % 10, "test_labels": np.arange(20) % 10}
    images = {"train_images": pictures(60_000, size=4), "test_images": pictures(20, size=4)}
    np.savez("fake.npz", **parts, **images, **({"classes": names} if "cifar" in path.name else {}))
    configs = "-c", ROOT / "configs/methods/uasd.yaml", "-c", path, "--data.dataset=fake.npz"
    folder = cli("fit", *configs, "--model.network=small-cnn", "--trainer.max_steps=1")
    assert (
        yaml.safe_load((folder / "config.yaml").read_text())["data"]["init_args"]["batch_size"]
        == 50
    )
    assert "test/accuracy" in metrics(folder)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fti", "Did you mean fit?"),
        ("fit --model UADS --data Digits", "Did you mean UASD?"),
        ("fit --model UASD --data digits", "Did you mean Digits?"),
        ("fit --model no_such.Method --data Digits", "no_such"),
        ("fit --model UASD --data Digits --model.wieght 2", "wieght"),
        ("fit --model UASD --data Digits --model.network resnet1888", "Did you mean resnet18"),
        ("fit --model UASD --data Digits --data.labels_per_class 500", "too few for 500"),
        ("fit --model UASD --data Digits --data.classes [0,11]", "class of digits '11'"),
        ("fit --model UASD --data Digits --trainer.accumulate_grad_batches 2", "one batch"),
        ("fit --model UASD --data Digits --trainer.precision 7", "recision"),
        ("fit --model UASD -c missing.yaml", "missing.yaml"),
        ("fit --model Supervised", "Give --data.labelled"),
        ("fit --model Supervised --data.labelled no/where", "no/where does not exist"),
        ("fit --model Supervised --data.labelled cifar1", "Did you mean cifar10"),
        ("fit --model Supervised --data.labelled gap", "gap: Class 'emu' has no images"),
        ("fit --model Supervised --data.labelled train/cat", "one subfolder per class"),
        ("fit --model Supervised --data.labelled broken", "broken/dog/1.png"),
        ("fit --model Supervised --data.labelled train --data.test zoo", "does not: emu"),
        ("fit --model PiModel --data.labelled train", "Give --data.unlabelled"),
        ("fit --model UASD --data Scenes", "UASD serves classification, not segmentation"),
        (
            "fit --model AdvEnt --data Scenes --model.network resnet18",
            "no network for segmentation",
        ),
        ("fit --model AdvEnt --data Scenes --model.network unte/resnet18", "Did you mean unet"),
        ("test --model UASD --data Digits", "needs --ckpt_path"),
        ("test --ckpt_path missing.ckpt", "missing.ckpt does not exist"),
        ("test --ckpt_path cut.ckpt", "cut.ckpt is truncated"),
        ("test --ckpt_path other.ckpt", "other.ckpt is not a shiftlearn checkpoint"),
    ],
)
def test_bad_input_gets_a_short_message(capsys, command, message):
    for name in ("train", "gap", "broken"):
        write_folder(name)
    write_folder("zoo", ["cat", "emu"])
    Path("gap/emu").mkdir()
    Path("broken/dog/1.png").write_bytes(Path("broken/dog/1.png").read_bytes()[:80])
    torch.save({"state_dict": {}}, "other.ckpt")
    Path("cut.ckpt").write_bytes(Path("other.ckpt").read_bytes()[:300])

    error = failure(capsys, *command.split())
    assert message in error
    assert len(error) < 600
    assert not Path("runs").exists()


def test_the_docs_table_of_methods_is_the_commands(capsys):
    cli("methods", "--markdown")
    assert capsys.readouterr().out in (ROOT / "docs/methods.md").read_text()
    cli("methods")
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert " ".join(rows["VAT"].split()) == "VAT Consistency both Miyato et al. 2018"
    assert {name for name in METHODS if not rows[name][-4:].isdecimal()} == {"Auto", "Supervised"}


def test_null_switches_a_role_off():
    folder = cli(
        "fit", *tiny_flags("Supervised", steps=1), "--data.contaminant=null", "--data.ood=null"
    )
    assert "test/accuracy" in metrics(folder)
