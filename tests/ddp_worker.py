"""Run by `test_ddp.py` in two processes. Each rank saves what it ends up with."""

import gc
import sys

import torch
from helpers import CASES, SaveAt, fit, tiny_data, tiny_method, trainer
from torch import nn

from shiftlearn import D3SL, Auto, Views, ranks
from shiftlearn.evaluation import figures

TWO = {"devices": 2, "strategy": "ddp", "precision": "32-true"}


def noiseless_d3sl(**options):
    """With no noise and no batch norm, the number of ranks should not matter."""

    class Shaded(Views):
        calls = 0

        def weak(self, images, mirror):
            Shaded.calls += 1
            return images * (1, 1, 0.5, 0.5)[Shaded.calls % 4 - 1]

    torch.manual_seed(0)
    network = nn.Sequential(nn.Flatten(), nn.Linear(256, 16), nn.Tanh(), nn.Linear(16, 6))
    method = D3SL(network=network, views=Shaded(), ramp_up=0, inner_lr=0.5, optimizer="sgd", lr=0.1)
    return fit(method, **options)


def main(task):
    results, figures.plot = {}, lambda curves: ""  # They take longer than the runs.
    for name, served in CASES:
        if served != task:
            continue
        method = fit(
            tiny_method(name, task), tiny_data(task), 6, callbacks=SaveAt(3, "3.ckpt"), **TWO
        )
        resumed = fit(tiny_method(name, task), tiny_data(task), 6, ckpt_path="3.ckpt", **TWO)
        results[name] = {
            "state": method.state_dict(),
            "resumed": resumed.state_dict(),
            "metrics": method.metrics,
            "folder": str(method.run_folder),
        }
    if task == "classification":
        results["noiseless"] = noiseless_d3sl(**TWO).state_dict()
        frozen = fit(Auto(network="small-cnn", backbone_rate=0, lr=1), **TWO)
        trainer(**TWO).test(frozen, tiny_data(), verbose=False)
        results["frozen"] = {"state": frozen.state_dict(), "metrics": frozen.metrics}
    torch.save(results, f"rank{ranks.rank()}.pt")


if __name__ == "__main__":
    gc.freeze()
    main(sys.argv[1])
