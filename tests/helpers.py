"""Tiny data and short runs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from lightning import Callback
from PIL import Image

import shiftlearn
from shiftlearn import Method, Trainer
from shiftlearn.cli import main
from shiftlearn.methods.loading import built_ins
from shiftlearn.settings import defaults

ROOT = Path(__file__).parent.parent
METHODS = built_ins(Method)
CASES = [(name, task) for name, method in METHODS.items() for task in method.tasks]
"""Every method with every task that it serves, by discovery."""

DATA = {
    "classification": (
        "Digits",
        {"batch_size": 8, "pool_size": 40, "test_per_class": 9, "eval_batch_size": 20},
    ),
    "segmentation": (
        "Scenes",
        {"batch_size": 2, "count": 20, "image_size": 32, "eval_batch_size": 2},
    ),
}
MODEL = {
    "classification": {"network_args": {"width": 4}},
    "segmentation": {"network_args": {"width": 4, "depth": 2}},
}
SMALL_TRANSLATOR = {"width": 2, "blocks": 1, "crop": 16}
EAGER = {
    "CyCADA": {"translator_width": 4, "translator_blocks": 1, "identity_weight": 0.5, "gate": 0.01},
    "Auto": {"pretrained": False},
    "BDL": {"alternations": 1, "warm_up": 0.1, "translation": SMALL_TRANSLATOR},
    "DACS": {"rare_classes": 0.1, "feature_distance": 0.1, "things": ["car", "sky"]},
    "MIC": {"things": ["car"]},
    "DANN": {"classwise": True},
    "DCAN": {"translation": {"encoder": "test_resnet", "width": 2}},
    "DLOW": {"translation": SMALL_TRANSLATOR},
    "MeanTeacher": {"passes": 2, "uncertainty": 0.99},
    "PatchAlignment": {"clusters": 5, "patch": 16},
    "UniMatch": {"threshold": 0.2},
    "FixMatch": {"threshold": 0.2},
    "IOMatch": {"threshold": 0.1, "open_threshold": 0.1},
    "PseudoLabel": {"threshold": 0.2},
    "T2T": {"threshold": 0.1},
    "TSSDL": {"teacher_weight": 1, "ema_decay": 0.9},
    "WeightedSSL": {"period": 2, "gradient": "implicit", "clusters": 5},
    "LinearProbe": {"network": "small-cnn"},
    "MinEnt": {"entropy_range": 0.3, "prior_weight": 0.1},
}
"""Settings under which a few steps reach every term of the loss."""


def tiny_data(task="classification", **changes):
    name, settings = DATA[task]
    return getattr(shiftlearn, name)(**settings | changes)


def tiny_method(name, task="classification", **changes):
    small = {} if "network" in changes else MODEL[task]
    return METHODS[name](**small | EAGER.get(name, {}) | changes)


def averaged(name):
    return {"ema_decay": 0.9} if "ema_decay" in defaults(METHODS[name]) else {}


def flags(section, settings):
    texts = {key: v if isinstance(v, str) else json.dumps(v) for key, v in settings.items()}
    return [f"--{section}.{key}={text}" for key, text in texts.items()]


def tiny_flags(name, task="classification", steps=4):
    return [
        *(f"--model={name}", *flags("model", MODEL[task] | EAGER.get(name, {}))),
        *(f"--data={DATA[task][0]}", *flags("data", DATA[task][1])),
        *(f"--trainer.max_steps={steps}", "--trainer.accelerator=cpu"),
    ]


def trainer(steps=4, **changes):
    quiet = {"accelerator": "cpu", "enable_progress_bar": False, "val_check_interval": 1.0}
    return Trainer(max_steps=steps, **quiet | changes)


def fit(method, data=None, steps=4, ckpt_path=None, **changes):
    trainer(steps, **changes).fit(method, data or tiny_data(), ckpt_path=ckpt_path)
    return method


def cli(*args):
    """Run a command in this process, and return the run folder that it made, if any."""
    before = set(Path().glob("runs/*"))
    main([str(arg) for arg in args])
    return next(iter(set(Path().glob("runs/*")) - before), None)


def failure(capsys, *args):
    """The message of a command that must fail cleanly."""
    capsys.readouterr()
    try:
        cli(*args)
    except SystemExit as stop:
        assert stop.code == 1
    else:
        raise AssertionError("The command succeeded.")
    message = capsys.readouterr().err
    assert "Traceback" not in message
    return message[message.index("error: ") :]


def start(*args, **options):
    """Start Python in a process of its own, which can import the tests' modules."""
    paths = [str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
    return subprocess.Popen(
        [sys.executable, *map(str, args)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def weights(folder):
    return torch.load(Path(folder) / "last.ckpt")["state_dict"]


def metrics(folder):
    return json.loads((Path(folder) / "metrics.json").read_text())


def assert_same(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


class SaveAt(Callback):
    """Keeps the checkpoint of one step, as a kill just after it would have."""

    def __init__(self, step, path):
        self.step, self.path = step, path

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.step:
            trainer.save_checkpoint(self.path)


def pictures(count, size=12, seed=0, channels=3):
    return np.random.default_rng(seed).integers(0, 256, (count, size, size, channels), np.uint8)


def write_folder(root, classes=("cat", "dog"), count=4, seed=0, suffix=".png"):
    """Class folders whose images get brighter from class to class."""
    for position, name in enumerate(classes):
        (Path(root) / name).mkdir(parents=True)
        for i, image in enumerate(pictures(count, seed=seed + position)):
            Image.fromarray(image // 4 + 60 * position).save(Path(root) / name / f"{i}{suffix}")
    return str(root)


def loaded(data):
    data.setup("fit")
    return data.roles


def everything(images):
    return images.take(np.arange(len(images)))
