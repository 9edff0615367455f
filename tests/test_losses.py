"""Each method's loss against a worked example or a slow, obvious version."""

import math

import pytest
import torch
from rigs import BATCH, TWO_CLASSES, samples, step
from torch import nn

from shiftlearn import (
    D3SL,
    UASD,
    Batch,
    FixMatch,
    PiModel,
    Supervised,
    TemporalEnsembling,
)
from shiftlearn.losses import ramp, weighted_mean
from shiftlearn.losses.schedules import SCHEDULES
from shiftlearn.methods.parts.average import MovingAverage
from shiftlearn.methods.parts.memory import PredictionMemory

approx = pytest.approx


def test_supervised():
    assert step(Supervised(), [0.8])[0] == approx({"supervised": -math.log(0.8)})


def test_pi_model():
    method = PiModel(weight=10, ramp_up=0.5)
    terms, gradients = step(method, [0.8, 0.6, 0.5], [0.7, 0.9, 0.5], progress=0.25)
    consistency = 10 * math.exp(-5 / 4) * (0.1**2 + 0.3**2 + 0) / 3
    assert terms == approx({"supervised": -math.log(0.8), "consistency": consistency}, rel=1e-5)
    assert all(gradient[1].abs().sum() > 0 for gradient in gradients), "neither pass is detached"


def test_temporal_ensembling():
    method = TemporalEnsembling(weight=3, decay=0.6)
    assert step(method, [0.8, 0.6, 0.5])[0]["consistency"] == 0
    assert step(method, [0.8, 0.9, 0.5])[0]["consistency"] == approx(0.3**2, rel=1e-5)
    target = (0.6 * 0.4 * 0.6 + 0.4 * 0.9) / (1 - 0.6**2)
    assert step(method, [0.8, 0.1, 0.5])[0]["consistency"] == approx((target - 0.1) ** 2, rel=1e-5)


def test_fixmatch():
    terms, (weak, strong) = step(FixMatch(weight=2), [0.03, 0.9], [0.8, 0.4, 0.1])
    expected = {"supervised": -math.log(0.8), "pseudo_label": 2 * -math.log(0.6) / 2}
    assert terms == approx(expected, rel=1e-5)
    assert weak is None
    assert strong[2].abs().sum() == 0


def test_uasd():
    method = UASD(weight=1)
    assert step(method, [0.9, 0.9, 0.6, 0.8])[0]["distillation"] == 0, "no targets yet"
    assert method.figures["pool/threshold"] == approx(0.9)
    assert step(method, [0.7, 0.9, 0.6, 0.6], progress=0.19)[0]["distillation"] == 0, "warm-up"

    # The means are now 0.8, 0.9 and 0.6, and the threshold is the val image's 0.7.
    terms, _ = step(method, [0.6, 0.3, 0.2, 0.5], progress=0.2)
    labelled = -0.8 * math.log(0.6) - 0.2 * math.log(0.4)
    pool = -0.9 * math.log(0.3) - 0.1 * math.log(0.7)
    assert terms["distillation"] == approx(math.exp(-5 / 4) * (labelled + pool) / 2, rel=1e-5)
    assert method.opinion.weight.tolist() == [True, False]


def test_d3sl_inner_loss():
    first, second = (
        torch.tensor([[p, 1 - p] for p in ps]).log() for ps in ([0.8, 0.6, 0.5], [0.1, 0.9, 0.4])
    )
    method = D3SL(weight=20, ramp_up=0)
    method.build_for(TWO_CLASSES)
    terms = method.inner(BATCH, first, second, torch.tensor([0.2, 0.6]))
    assert terms["supervised"] == approx(-math.log(0.8))
    assert terms["consistency"] == approx(20 * (0.2 * 0.3**2 + 0.6 * 0.1**2) / 0.8, rel=1e-5)


def test_d3sl_meta_gradient_matches_finite_differences():
    method = D3SL(ramp_up=0, inner_lr=0.1, network_args={"width": 2}, input_noise=0.1)
    method.build_for(TWO_CLASSES)
    method.double()
    batch = Batch(0, {"labelled": samples(0, 1, 2, labels=[0, 1, 1])})
    views = list(torch.rand(2, 9, 1, 8, 8, dtype=torch.float64))
    start = {name: tensor.clone() for name, tensor in method.network.state_dict().items()}

    def loss_after_a_real_step():
        method.reseed("look ahead")
        first, second = map(method.network, views)
        terms = method.inner(batch, first, second, method.weigh(first[3:].softmax(1)))
        optimizer = torch.optim.SGD(method.network.parameters(), method.inner_lr)
        optimizer.zero_grad()
        sum(terms.values()).backward()
        optimizer.step()
        method.reseed("look ahead")
        loss = method.supervised(batch, method.network(views[0][:3])).item()
        method.network.load_state_dict(start)
        return loss

    alpha = list(method.weigher.parameters())
    gradient = torch.autograd.grad(method.meta_loss(batch, views), alpha)
    torch.testing.assert_close(method.network.state_dict(), start, rtol=0, atol=0)
    assert all(p.grad is None for p in method.network.parameters())

    for parameter, slope in zip(alpha, gradient, strict=True):
        direction, losses = torch.randn_like(parameter), []
        for offset in (1e-6, -2e-6, 1e-6):
            parameter.data += offset * direction
            losses.append(loss_after_a_real_step())
        expected = (losses[0] - losses[1]) / 2e-6
        assert abs(expected) > 1e-7
        assert (slope * direction).sum().item() == approx(expected, rel=1e-3)


def test_memory_counts_every_visit_of_a_repeated_index():
    memory = PredictionMemory(3, 2)
    memory.write(torch.tensor([0, 0, 2]), torch.tensor([[1.0, 0], [0.5, 0.5], [0.2, 0.8]]))
    torch.testing.assert_close(memory.read(), torch.tensor([[0.75, 0.25], [0, 0], [0.2, 0.8]]))


def test_moving_average():
    live = nn.BatchNorm1d(1)
    average = MovingAverage(live, decay=0.9)
    live.weight.data.fill_(3)
    live.running_mean.fill_(10)
    average.update(live, step=1000)
    assert average.network.weight.item() == approx(1.2)
    assert average.network.running_mean.item() == approx(1)


def test_a_mean_without_weight_is_zero():
    assert weighted_mean(torch.ones(3), torch.zeros(3)) == 0


def test_schedules():
    assert [ramp(t, 0.4) for t in (0, 0.4, 1)] == approx([math.exp(-5), 1, 1])
    assert SCHEDULES["gaussian"](0.5) == 1
    assert SCHEDULES["gaussian"](275 / 300) == approx(math.exp(-12.5 / 4))
    assert SCHEDULES["fixmatch"](1) == approx(0.195, abs=1e-3)
    assert [SCHEDULES["step"](t) for t in (0.79, 0.8)] == [1, 0.2]
