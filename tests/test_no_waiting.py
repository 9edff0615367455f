"""Steps on torch's meta device, where reading a value or mixing in a host tensor is an error.

It stands in for the GPU test of the same promise, on machines without one.
"""

from contextlib import nullcontext

import pytest
import torch
from helpers import CASES, averaged, fit, tiny_data, tiny_method

import shiftlearn
from shiftlearn import Data

pytestmark = pytest.mark.usefixtures("no_plots")
META = torch.device("meta")


@pytest.mark.parametrize(("name", "task"), CASES)
def test_no_step_reads_a_value_from_the_device(name, task, monkeypatch):
    method = tiny_method(name, task, **averaged(name))
    fit(method, tiny_data(task), 1, precision="32-true", enable_checkpointing=False)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(shiftlearn.seeds, "reseed", lambda *_: None)
    monkeypatch.setattr(Data, "_device", META)
    monkeypatch.setattr(type(method), "total_steps", 10)
    method.to(META)
    for key, value in vars(method).items():
        vars(method)[key] = value.to(META) if isinstance(value, torch.Tensor) else value
    for role, features in getattr(method, "_features", {}).items():
        method._features[role] = features.to(META)
    for module in ("mismatch.d3sl", "adaptation.mcd"):  # Their optimizers stay on the host.
        monkeypatch.setattr(f"shiftlearn.methods.{module}.descend", lambda *_: None)

    batches = list(method.data.train_dataloader())
    for batch in batches[1], batches[2], batches[6]:  # A round begins, and the late terms are on.
        assert method.training_step(batch)["loss"].is_meta
