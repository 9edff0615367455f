import json
import os
import socket
from pathlib import Path

import pytest
import torch
from ddp_worker import noiseless_d3sl
from helpers import (
    CASES,
    DATA,
    ROOT,
    assert_same,
    fit,
    start,
    tiny_data,
    tiny_flags,
    trainer,
    weights,
)

import shiftlearn


@pytest.mark.parametrize("task", DATA)
def test_every_method_on_two_processes(task, subtests):
    process = start(ROOT / "tests/ddp_worker.py", task)
    output = process.communicate(timeout=400)[0]
    assert process.returncode == 0, output
    first, second = (torch.load(f"rank{rank}.pt") for rank in (0, 1))

    for name in (name for name, served in CASES if served == task):
        with subtests.test(name):
            assert_same(first[name]["state"], second[name]["state"])
            assert_same(first[name]["state"], first[name]["resumed"])
            assert first[name]["metrics"] == second[name]["metrics"]
            # The test set makes an odd number of batches, the last of them short.
            alone = shiftlearn.load(first[name]["folder"])
            trainer(detectors=[]).test(alone, tiny_data(task), verbose=False)
            assert alone.metrics.items() <= first[name]["metrics"].items()

    if task == "classification":
        assert first["UASD"]["state"]["pool_memory.sums"].sum() == pytest.approx(6 * 32)
        alone = noiseless_d3sl(precision="32-true").state_dict()
        torch.testing.assert_close(first["noiseless"], alone, rtol=1e-3, atol=1e-4)

        # Cross-validation and the detectors, on a network that the number of ranks cannot change.
        frozen = fit(
            shiftlearn.Auto(network="small-cnn", backbone_rate=0, lr=1), precision="32-true"
        )
        trainer().test(frozen, tiny_data(), verbose=False)
        torch.testing.assert_close(first["frozen"]["state"], frozen.state_dict())
        assert first["frozen"]["metrics"] == pytest.approx(frozen.metrics, abs=1e-4)


def test_a_signal_to_one_rank_stops_both_and_the_run_resumes():
    def run(*args):
        process = start("-m", "shiftlearn", "fit", *args)
        return process.communicate(timeout=200)[0], process.returncode

    stop = {"class_path": "users_code.SignalAt", "init_args": {"step": 2, "name": "SIGTERM"}}
    output, code = run(
        *tiny_flags("UASD", steps=6),
        *("--trainer.devices=2", "--data.batch_size=7", f"--trainer.callbacks={json.dumps(stop)}"),
    )
    assert code == 143, output
    assert "rounded up to 8" in output
    [stopped] = Path("runs").iterdir()
    assert torch.load(stopped / "last.ckpt")["global_step"] == 3

    output, code = run("--ckpt_path", stopped)
    assert code == 0, output
    [resumed] = set(Path("runs").iterdir()) - {stopped}
    assert weights(resumed)["labelled_memory.sums"].sum() == pytest.approx(6 * 8)


def test_spawned_processes_hand_the_weights_back():
    method = fit(shiftlearn.Supervised(), devices=2, strategy="ddp_spawn")
    assert_same(method.state_dict(), weights(*Path("runs").iterdir()))


def test_two_nodes_on_loopback_share_one_run():
    with socket.create_server(("127.0.0.1", 0)) as free:
        os.environ |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    nodes = []
    for node in "01":
        os.environ["NODE_RANK"] = node
        flags = "--trainer.num_nodes=2", "--trainer.devices=1", "--trainer.strategy=ddp"
        nodes.append(start("-m", "shiftlearn", "fit", *tiny_flags("UASD"), *flags))
    for process in nodes:
        output = process.communicate(timeout=200)[0]
        assert process.returncode == 0, output
    [run] = Path("runs").iterdir()
    assert weights(run)["labelled_memory.sums"].sum() == pytest.approx(4 * 8)
