"""The losses of the methods for a contaminated pool, and DUQ's, against slow, obvious versions."""

import math
from copy import deepcopy

import numpy as np
import pytest
import torch
from helpers import fit, tiny_data, tiny_method, weights
from hypothesis import given
from hypothesis import strategies as st
from rigs import Rig, bce, ce, kl, mean, mse, samples
from torch import nn

from shiftlearn import DUQ, MTCF, T2T, ADANet, IOMatch, OpenMatch, PoolFilter, WeightedSSL
from shiftlearn.methods.parts import hypergradient
from shiftlearn.methods.parts.clustering import k_means
from shiftlearn.methods.parts.selection import above_otsu, only
from shiftlearn.methods.parts.weighted_norm import WeightedBatchNorm
from shiftlearn.ood.density import histogram_score

approx = pytest.approx


def one_vs_all(inlier, labels):
    return mean(
        bce(1, o[y]) + max(bce(0, o[k]) for k in range(3) if k != y)
        for o, y in zip(inlier.sigmoid(), labels, strict=True)
    )


@given(st.lists(st.integers(0, 1000), min_size=2, max_size=12, unique=True))
def test_otsu_leaves_the_least_variance_within_its_sides(values):
    scores = np.array(values, float)

    def within(above):
        return sum(len(side) * side.var() for side in (scores[above], scores[~above]))

    best = min(within(scores > cut) for cut in sorted(values)[:-1])
    assert within(above_otsu(torch.tensor(scores)).numpy()) == approx(best)


def test_a_batch_of_only_the_kept():
    kept = torch.tensor([False, True, False, True, False])
    assert only(samples(5, 6, 7, 8, 9), kept).index.tolist() == [6, 8, 6, 8, 6]


def test_mtcf():
    rig = Rig(MTCF, history=2)
    for outputs in ([0.9, 0.9, 0.9, 0.9], [0.1, 0.8, 0.2, 0.9], [0.3, 0.6, 0.2, 0.7]):
        rig.method.survey = lambda *_, s=outputs: -torch.tensor(s).logit()
        rig.method.revise()
    assert rig.method.selected.tolist() == [False, True, False, True]

    labelled, pool, mixed, *_ = rig.run()
    s = [rig.heads["belongs"](rig.f(view))[:, 0].sigmoid() for view in (labelled, pool)]
    rig.expect(belongs=bce(1, s[0]).mean() + bce(torch.tensor([0.8, 0.7, 0.2, 0.2]), s[1]).mean())
    nearest = torch.cdist(mixed.flatten(1), rig.batch.unlabelled.images.flatten(1) / 255).argmin(1)
    assert nearest.tolist() == [0, 1, 0, 1], "MixMatch sees the selected images only"


def test_weighted_ssl_inner_loss():
    rig = Rig(WeightedSSL, progress=0.1, weight=2, ramp_up=0, clusters=2, weighted_norm=False)
    rig.method.pool_weights.copy_(torch.tensor([0.2, 0.7]))
    _, first, second = rig.run()
    pairs = zip([0.7, 0.7, 0.2, 0.2], rig.p(first), rig.p(second), strict=True)
    rig.expect(consistency=2 * mean(w * mse(p, q) for w, p, q in pairs))


def test_weighted_ssl_moves_each_weight_against_the_val_loss():
    rig = Rig(WeightedSSL, clusters=None, weighted_norm=False, inner_lr=0.01, weight_lr=0.1)
    rig.method.pool_weights.fill_(0.5)
    val, labelled, first, second, *_ = rig.run()
    w = torch.full((4,), 0.5, requires_grad=True)
    own = zip(w[rig.batch.unlabelled.index], rig.p(first), rig.p(second), strict=True)
    inner = mean(map(ce, rig.y, rig.p(labelled))) + rig.method.weight * mean(
        v * mse(p, q) for v, p, q in own
    )
    theta = dict(rig.body.named_parameters())
    slopes = torch.autograd.grad(inner, list(theta.values()), create_graph=True)
    ahead = {k: theta[k] - 0.01 * slope for k, slope in zip(theta, slopes, strict=True)}
    p = torch.func.functional_call(rig.body, ahead, val).softmax(1)
    [g] = torch.autograd.grad(mean(map(ce, [1, 0], p)), w)
    torch.testing.assert_close(rig.method.pool_weights, 0.5 - 0.1 * g / g.square().mean().sqrt())


def test_the_implicit_gradient_is_that_of_the_inner_optimum():
    points, curvature = torch.randn(4, 2), torch.tensor([1.0, 1.3])
    w = torch.tensor([0.2, 0.5, 0.9, 0.4], requires_grad=True)
    optimum = (w @ points) / w.sum()
    [expected] = torch.autograd.grad((optimum - 3).square().sum(), w)

    theta = optimum.detach().requires_grad_()
    inner = (w @ (curvature * (theta - points).square())).sum() / 2
    found = hypergradient.implicit(inner, lambda t: (t[0] - 3).square().sum(), [theta], w, 0.43)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)


def test_weighted_batch_norm_counts_an_image_as_often_as_its_weight():
    weighted, plain, x = WeightedBatchNorm(2), nn.BatchNorm2d(2), torch.randn(3, 2, 4, 4)
    weighted.weights = torch.tensor([2.0, 1, 0])
    torch.testing.assert_close(weighted(x)[:2], plain(x[[0, 1, 0]])[:2])
    torch.testing.assert_close(weighted.running_var, plain.running_var)
    torch.testing.assert_close(weighted.running_mean, plain.running_mean)


def test_k_means_ends_with_each_point_nearest_to_its_own_mean():
    points = torch.randn(60, 2, generator=torch.Generator().manual_seed(0))
    cluster, centres = k_means(points, 4, seed=0)
    means = torch.stack([points[cluster == k].mean(0) for k in range(4)])
    assert torch.cdist(points, means).argmin(1).equal(cluster)
    torch.testing.assert_close(centres, means)


def test_adanet(monkeypatch):
    s = torch.tensor([0.1, 0.4, 0.6, 0.9])
    monkeypatch.setattr("shiftlearn.methods.mismatch.adanet.shares", lambda *_: s)
    rig = Rig(ADANet, progress=0.1, weight=2)
    pool, labelled = rig.run()
    x = s.view(4, 1, 1, 1) * labelled + (1 - s.view(4, 1, 1, 1)) * pool
    y = s[:, None] * torch.eye(3)[[0, 2, 2, 0]] + (1 - s[:, None]) * rig.p(pool).detach()
    f = rig.f(x)
    f.register_hook(lambda slope: -(2 / (1 + math.exp(-1)) - 1) * slope)
    rig.expect(
        supervised=mean(
            share * ce(target, p) for share, target, p in zip(s, y, rig.p(x), strict=True)
        ),
        adversarial=2 * bce(s, rig.heads["discriminator"](f)[:, 0].sigmoid()).mean(),
    )


def test_t2t(monkeypatch):
    monkeypatch.setattr(torch, "randint_like", lambda labels, *_: torch.ones_like(labels))
    rig = Rig(T2T, progress=0.28, warm_up=0.2, weight=4, rotation_weight=3, threshold=0.4)
    rig.method.selected.copy_(torch.tensor([True, True, False, True]))
    weak, labelled, strong = rig.run()

    def s(images, labels):
        return rig.heads["matcher"](rig.f(images), torch.as_tensor(labels)).sigmoid()

    wrong = [
        max({0, 1, 2} - {int(y)}, key=p.__getitem__)
        for y, p in zip(rig.y, rig.p(labelled), strict=True)
    ]
    q, top = rig.p(weak).detach(), rig.p(weak).argmax(1)
    kept = [i for i in range(3) if q[i].max() >= 0.4]
    turned = torch.stack([image.rot90(k, (1, 2)) for k, image in enumerate(weak)])
    on_pool = torch.cat([s(weak, top), s(weak, (top + 1) % 3)])
    rig.expect(
        matching=(
            bce(1, s(labelled, rig.y))
            + bce(0, s(labelled, wrong))
            + bce(0, s(labelled, (rig.y + 1) % 3))
        ).mean()
        / 3,
        rotation=3 * mean(map(ce, range(4), rig.heads["rotation"](rig.f(turned)).softmax(1))),
        entropy=0.5 * bce(on_pool, on_pool).mean(),
        consistency=2 * mean(kl(q[i] ** 2.5 / (q[i] ** 2.5).sum(), rig.p(strong)[i]) for i in kept),
    )


def test_openmatch():
    rig = Rig(OpenMatch, weight=2, entropy_weight=3, consistency_weight=4, threshold=0)
    rig.method.selected.copy_(torch.tensor([True, False, False, True]))
    labelled, first, second, strong = rig.run()
    o, other = (rig.heads["inlier"](rig.f(view)).sigmoid() for view in (first, second))
    rig.expect(
        one_vs_all=one_vs_all(rig.heads["inlier"](rig.f(labelled)), rig.y),
        entropy=3 * (bce(o, o).mean() + bce(other, other).mean()) / 2,
        consistency=4 * ((o - other) ** 2 + ((1 - o) - (1 - other)) ** 2).sum() / 4,
        pseudo_label=2 * mean(ce(rig.p(first)[i].argmax(), rig.p(strong)[i]) for i in (0, 2)),
    )


def test_iomatch():
    rig = Rig(IOMatch, weight=2, open_weight=3, threshold=0.5, open_threshold=0.42)
    rig.heads["inlier"].weight.data.mul_(4).abs_()

    def head(name, images):
        return rig.heads[name](rig.heads["project"](rig.f(images)))

    weak, labelled, strong = rig.run()
    p, o = rig.p(weak).detach(), head("inlier", weak).sigmoid().detach()
    q = [torch.cat([p[i] * o[i], 1 - (p[i] @ o[i])[None]]) for i in range(4)]
    inliers = [i for i in range(4) if p[i].max() >= 0.5 and q[i][3] < 0.5]
    clear = [i for i in range(4) if q[i].max() >= 0.42]
    rig.expect(
        one_vs_all=one_vs_all(head("inlier", labelled), rig.y),
        pseudo_label=2 * sum(ce(p[i], rig.p(strong)[i]) for i in inliers) / 4,
        open=3 * sum(ce(q[i], head("open", strong).softmax(1)[i]) for i in clear) / 4,
    )


def test_duq():
    rig = Rig(DUQ, penalty_weight=2, length_scale=0.3, centroid_size=4, decay=0.9)
    head = rig.heads["centroids"]
    before = deepcopy(head)
    centroids = before.sums.value / before.shares.value
    [x] = rig.run()
    f = rig.f(x.requires_grad_())
    k = torch.stack(
        [
            (-((f @ w.T - e) ** 2).mean(1) / (2 * 0.3**2)).exp()
            for w, e in zip(head.projections, centroids, strict=True)
        ],
        1,
    )
    [slope] = torch.autograd.grad(k.sum(), x, create_graph=True)
    rig.expect(
        supervised=bce(torch.eye(3)[rig.y], k).mean(),
        penalty=2 * mean((own.norm() - 1) ** 2 for own in slope),
    )
    moved = 0.9 * before.sums.value[2] + 0.1 * (f[1:] @ head.projections[2].T).sum(0) / 3
    torch.testing.assert_close(head.sums.value[2] / head.shares.value[2], moved / (0.3 + 0.2 / 3))


def test_the_histogram_score():
    labelled = torch.tensor([[0.0, 0], [0, 1], [3, 1]])
    scores = histogram_score(labelled, torch.tensor([[0.1, 1], [9, 0]]))
    assert scores.tolist() == approx([-2 * math.log(3 / 20), -math.log(1 / 20) - math.log(2 / 20)])


@pytest.mark.parametrize(("score", "drop"), [("histogram", 0.5), ("mahalanobis", "auto")])
def test_a_filtered_method_never_sees_the_foreign_images(score, drop):
    data = tiny_data(contaminant="uniform", mismatch=0.5, labels_per_class=20)
    method = fit(
        tiny_method("TemporalEnsembling", pool_filter=PoolFilter(drop, score, "small-cnn")), data
    )
    seen = method.pool_memory.sums.any(1)
    assert seen.equal(weights(method.run_folder)["admitted"])
    assert seen.sum() >= 14
    assert (data.roles.pool_truth[seen] >= 0).float().mean() > 0.8
    assert "The filter left out" in (method.run_folder / "report.html").read_text()
