"""`compile`, traced as on a GPU but run by torch's own kernels, so that no compiler is needed."""

import pytest
import torch
from helpers import CASES, averaged, fit, tiny_data, tiny_method
from torch._dynamo import config
from torch._dynamo.utils import counters

pytestmark = pytest.mark.usefixtures("no_plots")
STEPS = 12
GRAPHS = {
    ("FixMatch", "classification"): 3,
    ("SESEMI", "classification"): 1,
    ("DANN", "segmentation"): 2,
}
"""One for each way into a network. `make test-slow` runs the others."""


@pytest.mark.parametrize(
    ("name", "task"),
    [case if case in GRAPHS else pytest.param(*case, marks=pytest.mark.slow) for case in CASES],
)
def test_passes_compile_whole_and_not_at_each_step_to_the_same_result(name, task):
    def run(compile):
        method = tiny_method(name, task, compile=compile, **averaged(name))
        fit(method, tiny_data(task), STEPS, precision="32-true")
        return float(method.trainer.callback_metrics["train/loss"])

    torch.compiler.reset()
    counters.clear()
    with (
        torch.compiler.set_stance(force_backend="aot_eager"),
        config.patch(fail_on_recompile_limit_hit=True),
    ):
        compiled = run("reduce-overhead")
    assert not counters["graph_break"]
    graphs = counters["stats"]["unique_graphs"]
    assert graphs == GRAPHS[name, task] if (name, task) in GRAPHS else graphs < STEPS
    assert compiled == pytest.approx(run(False), rel=1e-3)
