"""Segmenters that learn from their own labels, against slow, obvious versions."""

import csv
import math

import pytest
import torch
import torch.nn.functional as F
from helpers import cli, everything, fit, metrics, tiny_data, tiny_flags, tiny_method
from rigs import DenseRig, mean, mse, pixel_ce

import shiftlearn
from shiftlearn import (
    CBST,
    CCT,
    CPS,
    CRST,
    DACS,
    FDA,
    MIC,
    TCSM,
    CurriculumDA,
    MeanTeacher,
    PriorConsensus,
    PyCDA,
    UniMatch,
)
from shiftlearn.evaluation.label_free import neighbourhood_density
from shiftlearn.methods.consistency import cct
from shiftlearn.methods.parts.clustering import superpixels
from shiftlearn.methods.parts.self_training import half_of_the_classes, hidden_blocks
from shiftlearn.methods.parts.translation import fourier
from shiftlearn.views.geometry import boxes
from shiftlearn.views.photometric import distort

T = torch.tensor([0.9, 0.5, 0.7])
pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.mark.parametrize(
    ("cls", "settings"), [(CBST, {}), (CRST, {}), (CRST, {"regulariser": "lrent"})]
)
def test_cbst_and_crst(cls, settings):
    rig = DenseRig(cls, weight=2, **settings)
    rig.method.teacher.thresholds.copy_(T)
    ratios = rig.p(rig.t).detach() / T.view(3, 1, 1)
    rig.body.head.bias.data += 0.5 * T  # The labels stay those of the round's start.
    logits = rig.run().body(rig.t)
    errors = pixel_ce(logits, ratios.argmax(1))
    if settings:
        errors = -(ratios**4 / (ratios**4).sum(1, keepdim=True) * logits.log_softmax(1)).sum(1)
    elif cls is CRST:
        errors = errors - 0.1 * logits.log_softmax(1).sum(1) / 3
    rig.expect(pseudo_label=2 * errors[ratios.amax(1) >= 1].mean())


def test_a_round_keeps_its_share_of_each_class():
    method = tiny_method("CBST", "segmentation", lr=0.05, statistics="joint", warm_up=0.8)
    fit(method, tiny_data("segmentation"), 60)
    pool = everything(method.data.roles.sets["unlabelled"]).images / 255
    confidence, label = method.teacher(pool).max(1)
    common = [c for c in range(5) if (label == c).sum() > 200]
    exact = torch.stack([confidence[label == c].quantile(1 - 0.35) for c in common])  # Round 4.
    assert len(common) > 1
    torch.testing.assert_close(method.teacher.thresholds[common], exact, atol=0.005, rtol=0)


def test_fda():
    rig = DenseRig(FDA, bands=(0.0, 0.1), weight=2, label_weight=3)
    rig.method.teacher.thresholds.copy_(T - 0.3)
    first, second = (member.body for member in rig.run().method.network.members)
    logits = first(rig.t), second(rig.t)
    confidence, label = mean(own.softmax(1) for own in logits).max(1)
    h = [-(own.softmax(1) * own.log_softmax(1)).sum(1) / math.log(3) for own in logits]
    rig.expect(
        supervised=rig.ce(first(fourier(rig.s, rig.t, 0)))
        + rig.ce(second(fourier(rig.s, rig.t, 0.1))),
        entropy=2 * sum(((own**2 + 1e-8) ** 2).mean() for own in h),
        pseudo_label=3
        * sum(pixel_ce(x, label)[confidence >= T[label] - 0.3].mean() for x in logits),
    )


def test_half_of_the_classes_is_rounded_up_and_never_void():
    labels = torch.tensor([[0, 4, 4, 7, 255], [2, 2, 255, 255, 2]]).repeat(30, 1)[:, None]
    pasted = half_of_the_classes(labels)
    chosen = [tuple(own[mask].unique().tolist()) for own, mask in zip(labels, pasted, strict=True)]
    assert set(chosen) == {(0, 4), (0, 7), (4, 7), (2,)}


def test_dacs_and_mic():
    rig = DenseRig(MIC, self_training={"threshold": 0.8, "weight": 2})
    confidence, guess = rig.p(rig.t).max(1)
    rig.body.head.bias.data += T  # The teacher lags behind.
    rig.run()
    w, pasted = (confidence >= 0.8).float().mean(), half_of_the_classes(rig.y)
    mixed = distort(torch.where(pasted[:, None], rig.s, rig.t))
    errors = pixel_ce(rig.body(mixed), torch.where(pasted, rig.y, guess))
    view = distort(rig.t)
    hidden = hidden_blocks(view, 8, 0.7)
    assert 0.6 < hidden.float().mean() < 0.8 and 0 < w < 1
    masked = torch.where(hidden, view.mean((0, 2, 3), keepdim=True), view)
    rig.expect(
        supervised=rig.ce(rig.body(rig.s)),
        mixed=2 * (errors[pasted].sum() + w * errors[~pasted].sum()) / errors.numel(),
        masked=2 * w * pixel_ce(rig.body(masked), guess).mean(),
    )


def test_daformers_feature_distance():
    rig = DenseRig(DACS, feature_distance=2, things=["b"])
    first = rig.f(rig.s).detach()
    rig.body.encoder[1].bias.data += 0.3
    distance = (rig.run().f(rig.s) - first).square().sum(1).sqrt()
    rig.expect(feature_distance=2 * distance[rig.y[:, ::4, ::4] == 1].mean())
    assert "masked" not in rig.terms
    rig.y.fill_(0)
    assert rig.run().terms["feature_distance"] == 0


def test_rare_class_sampling_draws_a_class_and_then_an_image():
    data = tiny_data("segmentation")
    data.setup()
    masks = data.roles.sets["labelled"].targets
    masks.fill_(0)
    masks[:2, :8], masks[1, 8:12], masks[5, 0, 0] = 1, 2, 2  # One pixel is too few.
    f = torch.tensor([(masks == c).double().mean() for c in range(3)])
    chance = ((1 - f) / 0.1).softmax(0)
    expected = chance[0] / 20 + torch.tensor([chance[1] / 2, chance[1] / 2 + chance[2], *[0] * 18])
    assert data.rare_class_weights(0.1) == pytest.approx(expected.numpy())


def test_curriculum_da():
    rig = DenseRig(CurriculumDA, weight=2, side=2, landmarks=0.25).run()
    regions, scores = rig.method.estimate(rig.t, rig.batch.unlabelled.valid)
    p, scores = F.avg_pool2d(rig.p(rig.t), 4), scores.detach()
    places = sorted(((n, k) for n in (0, 1) for k in range(1, 5)), key=lambda at: -scores[at].max())
    rig.expect(
        image=-2 * (scores[:, 0].softmax(1) * p.mean((2, 3)).log()).sum(1).mean(),
        landmarks=-2
        * mean(p[n, scores[n, k].argmax()][regions[n, k] > 0].mean().log() for n, k in places[:2]),
    )
    regions, scores = rig.method.estimate(rig.s, rig.batch.labelled.valid)
    counts = torch.einsum("nkhw,nchw->nkc", regions, F.avg_pool2d(rig.hot(), 4))
    shares = counts[:, 0] / counts[:, 0].sum(1, keepdim=True)
    hinge = F.multi_margin_loss(scores[:, 1:].flatten(0, 1), counts[:, 1:].flatten(0, 1).argmax(1))
    rig.expect(estimators=F.cross_entropy(scores[:, 0], shares) + hinge)


def test_superpixels_follow_an_edge():
    images = torch.zeros(1, 3, 32, 32)
    images[..., 12:] = 1
    members = superpixels(images, 2)[0]
    assert members.sum(0).eq(1).all()
    assert all(not (own[:, :3].any() and own[:, 3:].any()) for own in members)


def test_pycda():
    rig = DenseRig(PyCDA, weight=2, prior_weight=3, threshold=0.7)
    shares = rig.method.class_shares.copy_(T / T.sum())
    logits = rig.run().body(rig.t)
    levels = [F.avg_pool2d(logits, side).softmax(1).amax(1) for side in (1, 4, 8)]
    rig.expect(
        pyramid=2 * sum(-top[top > 0.7].log().mean() for top in levels),
        class_prior=3 * F.binary_cross_entropy(logits.softmax(1).mean((2, 3)), shares.expand(2, 3)),
    )


def test_self_ensembling_with_uncertainty():
    rig = DenseRig(MeanTeacher, weight=2, passes=2, uncertainty=0.3, class_drop=True)
    teacher = rig.p(rig.t).detach()
    rig.body.head.bias.data += T
    rig.run()
    limit = (0.3 + 0.7 * math.exp(-5 * 0.25)) * math.log(3)
    kept = (-(teacher * teacher.log()).sum(1) < limit) & half_of_the_classes(teacher.argmax(1))
    rig.expect(consistency=2 * (rig.p(rig.t) - teacher).square().mean(1)[kept].mean())


def test_cct():
    rig = DenseRig(CCT, weight=2).run()
    p, z = rig.p(rig.t).detach(), rig.f(rig.t)
    objects, decoders = F.avg_pool2d(p[:, :1], 4) < 0.5, list(rig.heads.values())
    attention = z.mean(1, keepdim=True)
    peak = attention.amax((2, 3), keepdim=True)
    changed = [
        F.dropout2d(z, 0.5),
        z * (1 + torch.empty_like(z).uniform_(-0.3, 0.3)),
        z * (attention < torch.empty_like(peak).uniform_(0.7, 0.9) * peak),
        z.masked_fill(boxes(z, 0.8)[:, None] & objects, 0),
        z.masked_fill(~objects, 0),
        z.masked_fill(objects, 0),
        cct.adversarial(z, objects, decoders[-1]),
    ]
    rig.expect(
        consistency=2
        * mean(mse(d(x).softmax(1), p) for d, x in zip(decoders, changed, strict=True))
    )
    step = changed[-1] - z
    random = torch.randn_like(z) * step.square().mean().sqrt()
    moved = [
        mse(decoders[-1](z + r).softmax(1), decoders[-1](z).softmax(1)) for r in (step, random)
    ]
    assert moved[0] > moved[1]


def test_prior_consensus():
    rig = DenseRig(PriorConsensus, weight=2, prior_weight=3, rebuild_weight=4)
    mu, sd = rig.method.prior.copy_(torch.stack([T / 2, T / 9]))
    p = rig.run().p(rig.t)
    noisy = [own * torch.empty_like(own).uniform_(0.7, 1.3) for own in rig.body.encode(rig.t)]
    rig.expect(
        consensus=2 * mse(rig.heads["auxiliary"].decode(noisy, (32, 32)).softmax(1), p.detach()),
        class_prior=3 * (((p.mean((2, 3)) - mu) / (2 * sd)) ** 2).mean(),
        rebuild=4 * mse(rig.heads["rebuild"](noisy[-1], rig.t).sigmoid(), rig.t),
    )


@pytest.mark.parametrize("ema_decay", [None, 0.99])
def test_tcsm(ema_decay):
    rig = DenseRig(TCSM, weight=2, ema_decay=ema_decay).run()
    transform, x = rig.method.transformation(), torch.cat([rig.s, rig.t])
    first = rig.p(x).detach() if ema_decay else rig.p(x)
    rig.expect(
        supervised=rig.ce(rig.body(rig.s)),
        consistency=2 * mse(transform(first), rig.p(transform(x))),
    )
    kinds = {str(rig.method.transformation()(x)[0, 0, :2].tolist()) for _ in range(300)}
    assert len(kinds) == (24 if ema_decay else 8)


@pytest.mark.parametrize("cutmix", [False, True])
def test_cps(cutmix):
    rig = DenseRig(CPS, weight=2, cutmix=cutmix).run()
    first, second = (member.body for member in rig.method.network.members)
    x = rig.t if cutmix else torch.cat([rig.s, rig.t])
    labels = first(x).argmax(1), second(x).argmax(1)
    if cutmix:
        x, *labels = rig.method.views.cutmix(x, *labels)
    rig.expect(
        supervised=rig.ce(first(rig.s)) + rig.ce(second(rig.s)),
        cross=2 * (rig.ce(first(x), labels[1]) + rig.ce(second(x), labels[0])),
    )


def test_unimatch():
    rig = DenseRig(UniMatch, weight=2, threshold=0.8)
    valid = rig.batch.unlabelled.inside = torch.rand(2, 32, 32) < 0.9
    confidence, label = rig.run().p(rig.t).max(1)

    def error(logits, label, confidence, valid):
        return pixel_ce(logits, label)[valid & (confidence >= 0.8)].sum() / valid.sum()

    dropped = rig.body.decode([F.dropout2d(own) for own in rig.body.encode(rig.t)], (32, 32))
    strong = 0
    for _ in range(2):
        view, *rest = rig.method.views.cutmix(distort(rig.t, 0.5, 0.2), label, confidence, valid)
        strong += error(rig.body(view), *rest)
    rig.expect(strong=2 * strong / 4, features=2 * error(dropped, label, confidence, valid) / 2)


@pytest.mark.parametrize(
    ("name", "translation", "self_training", "terms"),
    [
        ("AdvEnt", "fourier", "mix", {"adversarial", "mixed"}),
        ("DANN", "adain", "rounds", {"domain", "style", "pseudo_label"}),
        ("MaxSquare", "cyclegan", "masked", {"squares", "cycle", "mixed", "masked"}),
    ],
)
def test_the_three_levels_combine_from_flags(name, translation, self_training, terms):
    levels = (
        f"--model.translation.kind={translation}",
        f"--model.self_training.kind={self_training}",
    )
    folder = cli(
        "fit", *tiny_flags(name, "segmentation"), *levels, "--model.translation.encoder=test_resnet"
    )
    logged = next(csv.reader((folder / "metrics.csv").read_text().splitlines()))
    assert {f"train/{term}" for term in terms} <= set(logged)
    assert shiftlearn.load(folder).translation.kind == translation


def test_snd_is_the_entropy_of_the_neighbours():
    p = torch.tensor([[1.0, 0], [1, 0], [1, 0], [0, 1]])
    assert neighbourhood_density(p) == pytest.approx((3 * math.log(2) + math.log(3)) / 4)


@pytest.mark.parametrize("task", ["classification", "segmentation"])
def test_a_checkpoint_is_chosen_without_labels(task):
    folder = cli("fit", *tiny_flags("MaxSquare", task, 20), "--trainer.keep_best=snd")
    rows = csv.DictReader((folder / "metrics.csv").read_text().splitlines())
    scores = {int(row["step"]) + 1: float(row["pool/snd"]) for row in rows if row["pool/snd"]}
    assert list(scores) == list(range(2, 21, 2))
    assert scores[torch.load(folder / "best.ckpt")["global_step"]] == max(scores.values())
    tested = metrics(cli("test", "--ckpt_path", folder / "best.ckpt", "--trainer.detectors=[]"))
    assert tested.items() <= metrics(folder).items()
