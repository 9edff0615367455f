"""What every method promises, for every task that it serves."""

import pytest
import torch
import yaml
from helpers import (
    CASES,
    SaveAt,
    assert_same,
    averaged,
    cli,
    fit,
    metrics,
    tiny_data,
    tiny_flags,
    tiny_method,
    trainer,
    weights,
)

import shiftlearn

pytestmark = pytest.mark.usefixtures("no_plots")
every_case = pytest.mark.parametrize(("name", "task"), CASES)


@every_case
def test_a_resumed_run_equals_an_unbroken_one(name, task):
    def run(**options):
        method = tiny_method(name, task, **averaged(name))
        return fit(method, tiny_data(task), 10, precision="32-true", **options)

    stops = (1, 4, 7, 9) if name == "CyCADA" else (4,)  # One in each stage, or at its start.
    unbroken = run(callbacks=[SaveAt(step, f"{step}.ckpt") for step in stops])
    for step in stops:
        resumed = run(ckpt_path=f"{step}.ckpt")
        assert_same(weights(resumed.run_folder), weights(unbroken.run_folder))
        assert resumed.metrics == unbroken.metrics


@every_case
def test_bf16_trains_and_keeps_its_state_in_float32(name, task):
    method = fit(tiny_method(name, task), tiny_data(task), 5, precision="bf16-mixed")
    state = [tensor for tensor in method.state_dict().values() if tensor.is_floating_point()]
    assert all(tensor.dtype == torch.float32 and tensor.isfinite().all() for tensor in state)


@every_case
def test_the_command_line_and_python_agree(name, task):
    typed = cli("fit", *tiny_flags(name, task))
    written = fit(tiny_method(name, task), tiny_data(task)).run_folder
    configs = [yaml.safe_load((folder / "config.yaml").read_text()) for folder in (typed, written)]
    for section in ("model", "data", "seed_everything"):
        assert configs[0][section] == configs[1][section]
    assert_same(weights(typed), weights(written))
    loaded = shiftlearn.load(typed)
    assert_same(loaded.state_dict(), weights(typed))

    trainer().test(loaded, tiny_data(task), verbose=False)
    tested = loaded.metrics
    fitted = {key: value for key, value in metrics(typed).items() if "test/" in key}
    assert {key: value for key, value in tested.items() if "test/ood/" not in key} == fitted
    assert ("test/ood/mahalanobis_odin/auroc" in tested) == (task == "classification")
