"""The consistency methods' losses, against slow, obvious versions."""

import math
from itertools import combinations
from types import SimpleNamespace

import pytest
import torch
from rigs import Rig, ce, kl, mean, mse

from shiftlearn import METM, SESEMI, SNTG, TSSDL, VAT, MeanTeacher, MemoryAssisted
from shiftlearn.methods.parts.pretext import transformed
from shiftlearn.methods.parts.virtual_adversary import virtual_adversarial


def test_metm():
    rig = Rig(METM, passes=3, weight=2, exclusivity_weight=0.5)
    views = rig.run()
    passes = [rig.p(torch.cat(views[k : k + 2])) for k in (0, 2, 4)]
    images = list(zip(*passes, strict=True))

    def alone(p):
        return sum(p[c] * math.prod(1 - p[k] for k in range(3) if k != c) for c in range(3))

    rig.expect(
        supervised=mean(map(ce, rig.y, passes[0])),
        stability=2
        * mean(sum(((p - q) ** 2).sum() for p, q in combinations(own, 2)) for own in images),
        exclusivity=-0.5 * mean(sum(map(alone, own)) for own in images),
    )


def test_mean_teacher():
    rig = Rig(MeanTeacher, progress=0.25, weight=10, ramp_up=0.5)
    rig.method.scored.head.weight.mul_(0.5)
    seen_by_teacher, labelled, pool = rig.run()
    teacher = rig.method.scored(seen_by_teacher).softmax(1)
    rig.expect(
        supervised=mean(map(ce, rig.y, rig.p(labelled))),
        consistency=10 * math.exp(-5 / 4) * mean(map(mse, rig.p(pool), teacher)),
    )


def test_vat_steps_along_the_hessian_times_its_probe(monkeypatch):
    monkeypatch.setattr("shiftlearn.methods.parts.virtual_adversary.PROBE", 1e-7)
    rig = Rig(VAT)
    rig.method.double()
    images = torch.rand(4, 1, 8, 8, dtype=torch.float64)
    torch.manual_seed(1)
    probes, expected = torch.randn_like(images), []
    for image, probe in zip(images, probes, strict=True):
        clean = rig.p(image[None])[0].detach()

        def change(x, clean=clean):
            return kl(clean, rig.p(x[None])[0])

        g = torch.autograd.functional.hvp(change, image, probe)[1]
        expected.append(change(image + 0.2 * 8 * g / g.norm()))
    torch.manual_seed(1)
    found = virtual_adversarial(rig.method, images, 0.2)[1]
    torch.testing.assert_close(found, torch.stack(expected), rtol=1e-4, atol=0)


def test_vat():
    rig = Rig(VAT, weight=2, entropy_weight=0.5)
    inputs = []
    rig.body.register_forward_pre_hook(lambda _, args: inputs.append(args[0]))
    _, pool = rig.run()
    moved = inputs[-1].detach()
    assert (moved - pool).square().mean().sqrt().item() == pytest.approx(rig.method.radius)
    rig.expect(
        adversarial=2 * mean(map(kl, rig.p(pool).detach(), rig.p(moved))),
        entropy=0.5 * mean(ce(p, p) for p in rig.p(pool)),
    )


def test_memory_assisted():
    rig = Rig(MemoryAssisted, weight=2)
    labelled, pool = rig.run()
    f, p = rig.f(labelled).detach(), rig.p(labelled).detach()
    keys = [0.5 * f[0] / 2, torch.zeros(5), 0.5 * (f[1] + f[2]) / 3]
    third = torch.full((3,), 1 / 3)
    values = [third - 0.5 * (third - p[0]) / 2, third, third - 0.5 * (2 * third - p[1] - p[2]) / 3]
    m = [values[y] for y in rig.y]
    for own in rig.f(pool):
        address = torch.stack([-(own - key).abs().sum() for key in keys]).softmax(0)
        m.append(sum(share * value for share, value in zip(address, values, strict=True)))
    every = zip(m, rig.p(torch.cat([labelled, pool])), strict=True)
    rig.expect(memory=2 * mean(ce(m, m) + m.max() * kl(p, m) for m, p in every))


@pytest.mark.parametrize("teacher_weight", [0, 5])
def test_tssdl(teacher_weight):
    weights = {"weight": 2, "margin_weight": 3, "feature_weight": 4, "margin": 1.5}
    rig = Rig(TSSDL, teacher_weight=teacher_weight, ema_decay=0.9, **weights)
    rig.method.pool_labels.copy_(torch.tensor([0, 1, 2, 1]))
    rig.method.pool_trust.copy_(torch.tensor([0.1, 0.2, 0.3, 0.4]))
    views = rig.run()
    first, second = torch.cat(views[:2]), torch.cat(views[2:])
    y, r = [0, 2, 2, 1, 1, 0, 2], [1, 1, 1, 0.4, 0.2, 0.1, 0.3]
    f, other = ([own / own.norm() for own in rig.f(view)] for view in (first, second))
    other = [own.detach() for own in other] if teacher_weight else other

    def pair(i, j):
        squared = ((f[i] - f[j]) ** 2).sum()
        return r[i] * r[j] * (squared if y[i] == y[j] else (1.5 - squared).relu())

    rig.expect(
        pseudo_label=2 * mean(r[i] * ce(y[i], rig.p(first)[i]) for i in range(3, 7)),
        margin=3 * mean(pair(i, j) for i in range(7) for j in range(7)),
        features=4 * mean(((a - b) ** 2).sum() for a, b in zip(f, other, strict=True)),
    )
    if teacher_weight:
        rig.expect(consistency=5 * mean(map(mse, rig.p(first), rig.p(second).detach())))


def test_tssdl_trusts_dense_places():
    method = Rig(TSSDL).method
    features = torch.tensor([[1.0, 0], [1, 0], [1, 0], [0, 1]])
    method.survey = lambda role, function: function(torch.eye(3)[[2, 0, 1, 1]], features)
    method.revise()
    assert method.pool_labels.tolist() == [2, 0, 1, 1]
    assert method.pool_trust.tolist() == pytest.approx([2 / 3, 2 / 3, 2 / 3, 0], abs=1e-3)


def test_sesemi():
    rig = Rig(SESEMI, weight=2)
    pool, _ = rig.run()
    changed = [*(pool.rot90(k, (2, 3)) for k in range(4)), pool.flip(3), pool.flip(2)]
    guesses = [rig.heads["transform"](rig.f(images)).softmax(1) for images in changed]
    rig.expect(transform=2 * mean(ce(k, p) for k, own in enumerate(guesses) for p in own))


def test_turned_images_keep_their_shape():
    images, labels = transformed(torch.rand(3, 1, 6, 10), 4)
    assert (images.shape, labels.tolist()) == ((3, 1, 6, 10), [0, 1, 2])


@pytest.mark.parametrize("over", ["PiModel", "TemporalEnsembling", "VAT"])
def test_sntg(over):
    rig = Rig(SNTG, over=over, weight=2, graph_weight=3)
    earlier, views = rig.run(), rig.run()
    student = torch.cat(views[:2])
    teacher = {
        "PiModel": rig.p(torch.cat(views[-2:])),
        "TemporalEnsembling": rig.p(torch.cat(earlier[:2])).detach(),
        "VAT": rig.p(student),
    }[over]
    y, f = [*rig.y, *teacher[3:].argmax(1)], rig.f(student)

    def pair(i, j):
        squared = mse(f[i], f[j])
        return squared if y[i] == y[j] else (1 - squared.sqrt()).relu() ** 2

    rig.expect(graph=3 * mean(pair(i, i + 4) for i in range(3)))
    if over != "VAT":
        rig.expect(consistency=2 * mean(map(mse, rig.p(student), teacher)))


def test_rounds_begin_after_the_warm_up(monkeypatch):
    method, begun = Rig(TSSDL, warm_up=0.25, rounds=3).method, []
    monkeypatch.setattr(TSSDL, "total_steps", 20)
    method.optimizer = SimpleNamespace(param_groups=[])
    method.revise = lambda: begun.append((method.step, method.network.training))
    for method.step in range(20):
        method.progress = method.step / 20
        method.prepare_step()
    assert begun == [(5, False), (10, False), (15, False)]
