import json
import re
import signal
from pathlib import Path

import lightning
import pytest
import torch
from helpers import (
    SaveAt,
    assert_same,
    cli,
    failure,
    fit,
    metrics,
    start,
    tiny_data,
    tiny_flags,
    weights,
)
from users_code import Linear

import shiftlearn
from shiftlearn import UASD, Supervised
from shiftlearn.errors import InputError


@pytest.mark.parametrize(
    ("name", "code", "saved_step"), [("SIGINT", 130, 6), ("SIGTERM", 143, 6), ("SIGKILL", -9, 4)]
)
def test_a_stopped_run_continues_bit_for_bit(name, code, saved_step):
    flags = [*tiny_flags("UASD", steps=9), "--seed_everything=5", "--trainer.checkpoint_every=4"]
    stop = {"class_path": "users_code.SignalAt", "init_args": {"step": 5, "name": name}}
    process = start("-m", "shiftlearn", "fit", *flags, f"--trainer.callbacks={json.dumps(stop)}")
    output = process.communicate(timeout=120)[0]
    assert process.returncode == code, output
    assert "Traceback" not in output
    [stopped] = Path("runs").iterdir()
    assert torch.load(stopped / "last.ckpt")["global_step"] == saved_step

    before = {file: file.read_bytes() for file in stopped.iterdir()}
    resumed, unbroken = cli("fit", "--ckpt_path", stopped / "last.ckpt"), cli("fit", *flags)
    assert_same(weights(resumed), weights(unbroken))
    assert metrics(resumed) == metrics(unbroken)
    assert before == {file: file.read_bytes() for file in stopped.iterdir()}
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_resumed_runs_bar_counts_the_whole_run(capsys):
    fit(Supervised(), steps=5, callbacks=[SaveAt(3, "saved.ckpt")])
    fit(Supervised(), steps=5, ckpt_path="saved.ckpt", enable_progress_bar=True)
    assert re.search(r"Supervised: 100%.* 5/5 ", capsys.readouterr().out)


def test_a_failure_during_a_save_leaves_the_previous_checkpoint(monkeypatch):
    save = lightning.Trainer.save_checkpoint

    def die_at_the_second_save(self, path, **options):
        save(self, path, **options)
        if self.global_step == 4:
            path.write_bytes(path.read_bytes()[:100])
            raise SystemExit

    monkeypatch.setattr(lightning.Trainer, "save_checkpoint", die_at_the_second_save)
    with pytest.raises(SystemExit):
        fit(Supervised(), steps=6, checkpoint_every=2)
    assert torch.load(next(Path("runs").glob("*/last.ckpt")))["global_step"] == 2


@pytest.mark.parametrize(
    "flag", ["--trainer.log_every_n_steps=1", "--trainer.log_every_n_steps=50"]
)
def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(capsys, flag):
    flags = tiny_flags("users_code.Diverging", steps=20)
    assert "NaN" in failure(capsys, "fit", *flags, flag, "--trainer.checkpoint_every=4")
    kept = torch.load(next(Path("runs").glob("*/last.ckpt")))
    assert kept["global_step"] == 4
    assert all(tensor.isfinite().all() for tensor in kept["state_dict"].values())


def test_a_finished_run_can_be_extended_but_not_repeated(capsys):
    folder = cli("fit", *tiny_flags("UASD"), "--model.views.shift=0.2")
    assert "finished its 4 steps" in failure(capsys, "fit", "--ckpt_path", folder)
    more = "--trainer.max_steps=7", "--model.lr=0.001", "--model.views.rotate=3"
    checkpoint = torch.load(cli("fit", "--ckpt_path", folder, *more) / "last.ckpt")
    assert checkpoint["global_step"] == 7
    assert checkpoint["state_dict"]["labelled_memory.sums"].sum() == pytest.approx(7 * 8)
    settings = checkpoint["shiftlearn"]["config"]["model"]["init_args"]
    assert (settings["lr"], settings["views"]["shift"], settings["views"]["rotate"]) == (
        0.001,
        0.2,
        3,
    )


def test_resuming_on_other_images_is_refused():
    fit(UASD(), callbacks=SaveAt(2, "2.ckpt"))
    with pytest.raises(InputError, match="not those that this run began with"):
        fit(UASD(), tiny_data(split_seed=1), ckpt_path="2.ckpt")


def test_the_best_checkpoint_is_chosen_on_val_and_scored():
    class Spoilt(Supervised):
        def losses(self, batch):
            return {"supervised": self.supervised(batch) * (1 if batch.step < 20 else -1)}

    method = fit(
        Spoilt(lr=0.01, schedule="constant"), steps=30, keep_best=True, val_check_interval=10
    )
    assert torch.load(method.run_folder / "best.ckpt")["global_step"] <= 20
    assert method.metrics["val/accuracy"] > method.trainer.callback_metrics["val/accuracy"]
    assert_same(method.state_dict(), weights(method.run_folder))


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def edit(section, **changes):
    return lambda ckpt: ckpt["shiftlearn"]["config"][section]["init_args"].update(changes)


@pytest.mark.parametrize(
    "tamper",
    [
        lambda ckpt: ckpt.update(extra=Payload()),
        lambda ckpt: ckpt.update(
            hyper_parameters={"_class_path": "trap.Trap", "_instantiator": "trap.Trap"}
        ),
        lambda ckpt: ckpt["shiftlearn"]["config"]["model"].update(class_path="trap.Trap"),
        lambda ckpt: ckpt["shiftlearn"]["config"]["data"].update(class_path="trap.Trap"),
        lambda ckpt: ckpt["shiftlearn"]["config"]["trainer"].update(
            logger={"class_path": "trap.Trap"}
        ),
        edit("model", network="trap.Trap"),
        edit("model", network={"class_path": "trap.Trap"}),
        edit("data", test="{class_path: trap.Trap}"),
        edit("data", test={"class_path": "trap.Trap"}),
    ],
)
def test_opening_a_checkpoint_runs_no_code_that_it_names(tamper, monkeypatch):
    Path("trap.py").write_text("open('ran', 'w').close()\nclass Trap: ...")
    monkeypatch.syspath_prepend(Path.cwd())
    fit(Supervised(), steps=2, callbacks=SaveAt(1, "1.ckpt"))
    checkpoint = torch.load("1.ckpt")
    tamper(checkpoint)
    torch.save(checkpoint, "1.ckpt")
    for attempt in (
        lambda: cli("fit", "--ckpt_path=1.ckpt"),
        lambda: shiftlearn.load("1.ckpt"),
        lambda: Supervised.load_from_checkpoint("1.ckpt"),
    ):
        try:
            attempt()
        except (InputError, SystemExit) as refusal:
            assert getattr(refusal, "code", 1) == 1
        assert not Path("ran").exists()


def test_the_users_own_module_is_given_again_to_load():
    folder = fit(Supervised(network=Linear(6))).run_folder
    with pytest.raises(InputError, match="give it again"):
        shiftlearn.load(folder)
    assert_same(shiftlearn.load(folder, network=Linear(6)).state_dict(), weights(folder))
