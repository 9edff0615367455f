import gc
import os

import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
os.environ["OMP_NUM_THREADS"] = "1"  # For child processes. The tests themselves run two at a time.
torch.set_num_threads(1)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk all that was imported.


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture
def no_plots(monkeypatch):
    """The report's curves take longer than a tiny run does."""
    monkeypatch.setattr("shiftlearn.evaluation.figures.plot", lambda curves: "")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder, cache and environment."""
    environment = os.environ.copy()
    monkeypatch.chdir(tmp_path)
    os.environ["SHIFTLEARN_CACHE"] = str(tmp_path / "cache")
    yield
    os.environ.clear()
    os.environ.update(environment)
