"""`make test-gpu`."""

import pytest
import torch
from helpers import CASES, SaveAt, averaged, fit, tiny_data, tiny_method, trainer
from lightning import Callback

import shiftlearn
from shiftlearn import Views

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("no_plots")]
GPU = {"accelerator": "gpu", "devices": 1, "benchmark": False}


class ForbidWaiting(Callback):
    """From the end of the first step, through fetching and logging, to the start of the last."""

    def on_train_batch_start(self, trainer, *_):
        inside = 0 < trainer.global_step < trainer.max_steps - 1
        torch.cuda.set_sync_debug_mode("error" if inside else "default")

    def on_exception(self, *_):
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(("name", "task"), CASES)
def test_no_step_waits_for_the_device(name, task):
    method = tiny_method(name, task, **averaged(name))
    fit(method, tiny_data(task), 12, callbacks=ForbidWaiting(), **GPU)
    assert method.trainer.precision == "bf16-mixed"
    assert all(images.images.is_cuda for images in method.data.roles.sets.values())


@pytest.mark.parametrize(("name", "task"), CASES)
def test_a_gpu_checkpoint_resumes_and_scores_on_a_cpu(name, task):
    fit(tiny_method(name, task), tiny_data(task), 6, callbacks=SaveAt(3, "3.ckpt"), **GPU)
    resumed = fit(tiny_method(name, task), tiny_data(task), 6, ckpt_path="3.ckpt", **GPU)
    on_cpu = shiftlearn.load(resumed.run_folder)
    trainer().test(on_cpu, tiny_data(task), verbose=False)
    key = "test/accuracy" if task == "classification" else "test/miou"
    assert on_cpu.metrics[key] == pytest.approx(resumed.metrics[key], abs=0.04)


def test_views_equal_those_of_the_cpu():
    images, mirror = torch.rand(64, 3, 32, 32), torch.rand(64) < 0.5
    views = []
    for device in ("cpu", "cuda"):
        torch.manual_seed(0)
        views.append(Views().strong(images.to(device), mirror).cpu())
    assert (views[0] - views[1]).abs().mean() < 1e-3


@pytest.mark.parametrize("compile", [False, True, "reduce-overhead"])
def test_fixmatch_learns(compile):
    method = fit(shiftlearn.FixMatch(compile=compile), shiftlearn.Digits(), 300, **GPU)
    assert method.metrics["test/accuracy"] > 0.8
