"""With the real client, offline."""

import math
from pathlib import Path

import pytest
import torch
import wandb
import yaml
from helpers import ROOT, cli, metrics, start, tiny_flags
from test_studies import study

from shiftlearn import compare

CONFIG = "-c", ROOT / "configs/wandb.yaml"
SWEEPS = sorted(ROOT.glob("configs/sweeps/*.yaml"))


@pytest.fixture(autouse=True)
def offline(isolated, monkeypatch):
    for name in ("CONFIG_DIR", "CACHE_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(Path.cwd()))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    Path("configs").symlink_to(ROOT / "configs")
    yield
    wandb.finish()
    wandb.teardown()


def logs():
    wandb.finish()
    wandb.teardown()
    return sorted(Path().rglob("offline-run-*/*.wandb"))


def test_a_run_logs_its_config_metrics_images_and_checkpoint():
    cli("fit", *tiny_flags("AdaBN", "segmentation"), *CONFIG, "--trainer.logger.log_model=true")
    [log] = logs()
    assert all(
        key in log.read_bytes()
        for key in (b"test/miou", b"train/loss", b"image_size", b"model.ckpt")
    )
    assert list(log.parent.glob("files/media/images/*.png"))


def test_a_resumed_run_continues_its_wandb_run_but_only_if_asked():
    first = cli("fit", *tiny_flags("UASD"), *CONFIG)
    [log] = logs()
    cli("fit", "--ckpt_path", first, "--trainer.max_steps=6")
    assert len(logs()) == 1
    resumed = cli("fit", "--ckpt_path", first, "--trainer.max_steps=6", *CONFIG)
    assert {found.name for found in logs()} == {log.name}
    assert torch.load(resumed / "last.ckpt")["shiftlearn"]["wandb_id"] in log.name


def test_a_study_is_one_group_with_a_summary():
    compare(study(seeds=1, wandb="project", output="the-group"))
    assert [b"the-group" in log.read_bytes() for log in logs()] == [True] * 3
    assert len(list(Path().rglob("results*.table.json"))) == 1


def agents_command(path):
    """The arguments after `shiftlearn`, with `${args}` filled in as `wandb agent` does it."""
    sweep = yaml.safe_load(path.read_text())
    values = {
        name: space["values"][-1] if "values" in space else math.sqrt(space["min"] * space["max"])
        for name, space in sweep["parameters"].items()
    }
    macros = {"${env}": [], "${args}": [f"--{name}={value}" for name, value in values.items()]}
    program, *command = [word for part in sweep["command"] for word in macros.get(part, [part])]
    assert program == "shiftlearn"
    return [*command, "--trainer.max_steps=4", "--data.batch_size=2"], sweep["metric"]["name"]


@pytest.mark.parametrize("path", SWEEPS, ids=lambda path: path.stem)
def test_sweep_files(path):
    command, metric = agents_command(path)
    assert metric.startswith("val/")
    assert metric in metrics(cli(*command, "--trainer.val_check_interval=1.0"))
    assert metric.encode() in logs()[0].read_bytes()


def test_a_sweep_under_ddp_makes_one_wandb_run():
    command, metric = agents_command(ROOT / "configs/sweeps/uasd.yaml")
    process = start(
        "-m", "shiftlearn", *command, "--trainer.devices=2", "--trainer.accelerator=cpu"
    )
    output = process.communicate(timeout=200)[0]
    assert process.returncode == 0, output
    [log] = logs()
    assert metric.encode() in log.read_bytes()
