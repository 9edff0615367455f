"""Steps on torch's meta device, where reading a value or mixing in a host tensor is an error.

It stands in for the GPU test of the same promise, on machines without one.
"""

from contextlib import nullcontext

import pytest
import torch
from helpers import CASES, averaged, fit, tiny_data, tiny_method
from torch.overrides import TorchFunctionMode

import shiftlearn
from shiftlearn import Data

pytestmark = pytest.mark.usefixtures("no_plots")
META = torch.device("meta")


class NoBlockingCopy(TorchFunctionMode):
    """A GPU would also wait for a plain copy from the host, or for an index that is there."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result, name = function(*args, **(kwargs or {})), function.__name__
        if name in ("__getitem__", "__setitem__") and args[0].is_meta:
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            assert not any(isinstance(i, list) or on_host(i) for i in index), name
        elif name in ("to", "copy_", "tensor", "as_tensor", "new_tensor") and result.is_meta:
            source = args[name in ("copy_", "new_tensor")]
            from_host = not isinstance(source, torch.Tensor) or on_host(source)
            assert not from_host or (kwargs or {}).get("non_blocking"), name
        return result


def on_host(value):
    return isinstance(value, torch.Tensor) and value.is_cpu


@pytest.mark.parametrize(
    "waits",
    [lambda x: x[torch.tensor([0])], lambda x: x.new_tensor([1]), lambda x: torch.ones(1).to(META)],
)
def test_a_blocking_copy_is_noticed(waits):
    values = torch.ones(2, device=META)
    with pytest.raises(AssertionError), NoBlockingCopy():
        waits(values)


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
    for step in (1, 6) if name == "CyCADA" else (2, 6):  # A round begins; the late terms are on.
        with NoBlockingCopy():
            assert method.training_step(batches[step])["loss"].is_meta
