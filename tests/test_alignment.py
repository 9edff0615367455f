"""The losses that align two domains, against slow, obvious versions."""

import math
from copy import deepcopy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import everything, fit
from rigs import DenseRig, Rig, bce, fooled, judged, mean, pixel_ce
from sklearn.datasets import load_digits
from sklearn.metrics import recall_score

from shiftlearn import (
    ADR,
    BDL,
    CLAN,
    DADA,
    DANCE,
    DANN,
    DCAN,
    DLOW,
    MCD,
    AdaptSegNet,
    ClassificationData,
    ConfidenceSelfTraining,
    MaxSquare,
    PatchAlignment,
    ReconstructionAlignment,
)
from shiftlearn.inference.rejection import judge as rules
from shiftlearn.losses import entropy
from shiftlearn.methods.adaptation.confidence_self_training import grown
from shiftlearn.methods.parts.translation import adain, fourier, match_histograms
from shiftlearn.training.optimizers import Optimizers

NARROW = {"discriminator_width": 2}
SMALL = {"width": 2, "blocks": 1, "crop": 32}


def stirred(module):
    """Translators start as the identity, which would hide their terms."""
    for p in module.parameters():
        p.data += 0.05 * torch.randn_like(p) * p.requires_grad


@pytest.mark.parametrize("classwise", [False, True])
def test_dann(classwise):
    rig = DenseRig(DANN, 0.1, weight=2, classwise=classwise).run()
    sides = [
        (bce(label, rig.heads["domain"](rig.f(x)).sigmoid()), F.avg_pool2d(shares, 4))
        for label, x, shares in ((0, rig.s, rig.hot()), (1, rig.t, rig.p(rig.t).detach()))
    ]
    domain = sum(
        mean((e[:, c] * w[:, c]).sum() / w[:, c].sum() for c in range(3)) if classwise else e.mean()
        for e, w in sides
    )
    torch.testing.assert_close(rig.terms["domain"], domain)
    kernels = rig.heads["domain"][0].weight, rig.body.encoder[1].weight
    ours, plain = (torch.autograd.grad(term, kernels) for term in (rig.terms["domain"], domain))
    torch.testing.assert_close(ours, (plain[0], (1 - 2 / (1 + math.exp(-1))) * plain[1]))


def test_reconstruction_alignment():
    rig = DenseRig(ReconstructionAlignment, weight=0.3, critic_width=2)
    paint, judge = rig.method.paint, rig.method.judge
    stirred(paint)
    rig.run()
    still_paint, still_judge = (deepcopy(m).requires_grad_(False) for m in (paint, judge))

    def kind(verdict, k):
        return F.cross_entropy(verdict[:, :4], torch.full_like(verdict[:, 0], k).long())

    def segments(verdict):
        return rig.ce(F.interpolate(verdict[:, 4:], 32, mode="bilinear"))

    s, t = (paint(rig.f(x).detach(), x).sigmoid() for x in (rig.s, rig.t))
    via_s, via_t = (still_judge(still_paint(rig.f(x), x).sigmoid()) for x in (rig.s, rig.t))
    shown = [judge(x.detach()) for x in (rig.s, rig.t, s, t)]
    rig.expect(
        adversarial=0.3 * (kind(via_s, 1) + kind(via_t, 0) + segments(via_s)),
        generator=(s - rig.s).abs().mean()
        + (t - rig.t).abs().mean()
        + segments(still_judge(s))
        + 0.3 * (kind(still_judge(s), 0) + kind(still_judge(t), 1)),
        discriminator=sum(map(kind, shown, range(4))) + segments(shown[0]),
    )


def test_adaptsegnet():
    rig = DenseRig(AdaptSegNet, weight=2, **NARROW).run()
    judge, p_s, p_t = rig.method.adversaries[0].discriminator, rig.p(rig.s), rig.p(rig.t)
    rig.expect(adversarial=2 * fooled(judge, p_t).mean(), discriminator=judged(judge, p_s, p_t))
    rig = DenseRig(AdaptSegNet, weight=2, least_squares=True, **NARROW).run()
    verdict = rig.method.adversaries[0].discriminator(p_t)
    torch.testing.assert_close(rig.terms["adversarial"], 2 * verdict.square().mean())


def two_heads(rig, x):
    return rig.body(x), rig.heads["second"].decode(rig.body.encode(x), (32, 32))


def test_clan():
    rig = DenseRig(CLAN, 0.25, weight=2, **NARROW).run()
    (s1, s2), (t1, t2) = two_heads(rig, rig.s), two_heads(rig, rig.t)
    p1, p2, p = t1.softmax(1), t2.softmax(1), (t1 + t2).softmax(1)
    w = 0.4 + 40 * (1 - (p1 * p2).sum(1) / p1.norm(dim=1) / p2.norm(dim=1))[:, None]
    w1, w2 = (body.head.weight.flatten() for body in (rig.body, rig.heads["second"]))
    judge = rig.method.adversary.discriminator  # It makes one decision on so small an image.
    rig.expect(
        supervised=rig.ce(s1) + rig.ce(s2),
        adversarial=0.75 * 2 * (w * fooled(judge, p)).mean(),
        discrepancy=0.75 * 0.02 * (1 + w1 @ w2 / w1.norm() / w2.norm()),
        discriminator=judged(judge, (s1 + s2).softmax(1), p, (1, w.detach())),
    )
    torch.testing.assert_close(rig.method.predictions(rig.t)[""], t1 + t2)


def test_patch_alignment():
    rig = DenseRig(PatchAlignment, clusters=4, patch=16, cluster_weight=2, patch_weight=3, **NARROW)
    centres = rig.method.centres.uniform_()
    rig.run()

    def patches(p):
        corners = [(n, y, x) for n in (0, 1) for y in (0, 16) for x in (0, 16)]
        cells = [F.avg_pool2d(p[n, :, y : y + 16, x : x + 16], 8) for n, y, x in corners]
        return torch.stack(cells).flatten(1)

    own, other = (rig.heads["patches"](patches(rig.p(x))[..., None, None]) for x in (rig.s, rig.t))
    cluster = torch.stack([(centres - row).norm(dim=1).argmin() for row in patches(rig.hot())])
    judge = rig.method.adversaries[-1].discriminator
    rig.expect(
        clusters=2 * F.cross_entropy(own.flatten(1), cluster),
        patch_adversarial=3 * fooled(judge, other.softmax(1)).mean(),
        patch_discriminator=judged(judge, own.softmax(1), other.softmax(1)),
    )


@pytest.mark.parametrize("variant", ["biasetton", "michieli", "spadotto"])
def test_confidence_self_training(variant):
    settings = {"variant": variant, "weight": 2, "label_weight": 3, "threshold": 0.5}
    rig = DenseRig(ConfidenceSelfTraining, **settings, **NARROW)
    shares = rig.method.class_shares.copy_(torch.tensor([0.7, 0.2, 0.1]))
    for adversary in rig.method.adversaries:
        adversary.discriminator = torch.nn.Conv2d(3, 1, 3, padding=1)
    real, *domain = (adversary.discriminator for adversary in rig.method.adversaries)
    real.weight.data *= 5
    real.bias.data -= real(rig.p(rig.t)).mean().detach()
    rig.run()
    p_s, p_t = rig.p(rig.s), rig.p(rig.t)
    d, label = 1 - real(p_t).detach().sigmoid()[:, 0], p_t.argmax(1)
    truth = rig.hot().where((rig.y != 255)[:, None], p_s)
    rig.expect(
        adversarial=2
        * sum(fooled(*own).mean() for own in [(real, p_s), *((j, p_t) for j in [real, *domain])]),
        discriminator=(judged(real, truth, p_s) + judged(real, truth, p_t)) / 2
        + sum(judged(own, p_s, p_t) for own in domain),
    )
    trust = d > 0.5 if variant == "biasetton" else d * grown(d > 0.5, p_t)
    if variant == "spadotto":
        trust = d >= torch.stack([d[label == c].quantile(0.75) for c in range(3)])[label]
    expected = 3 * (trust * (1 - shares[label]) * pixel_ce(rig.body(rig.t), label)).mean()
    slack = 0.05 if variant == "spadotto" else 1e-4  # Its quantiles come from a histogram.
    torch.testing.assert_close(rig.terms["self_taught"], expected, rtol=slack, atol=0)


def test_regions_grow_into_certain_pixels_of_their_own_class():
    first = torch.tensor([1, 0.9, 1, 1, 0, 0.9, 1]).view(1, 1, 1, 7)
    seed = (torch.arange(7) == 1).view(1, 1, 7)
    assert grown(seed, torch.cat([first, 1 - first], 1)).flatten().tolist() == [1, 1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("band", [0, 0.1])
def test_fourier_swaps_a_centred_window_of_amplitudes(band):
    source, target = 0.25 + torch.rand(2, 1, 3, 20, 31) / 2
    own, other = (np.fft.fftshift(np.fft.fft2(x.numpy()), (2, 3)) for x in (source, target))
    b, amplitude = int(20 * band), abs(own)
    window = ..., slice(10 - b, 11 + b), slice(15 - b, 16 + b)
    amplitude[window] = abs(other)[window]
    mixed = np.fft.ifft2(np.fft.ifftshift(amplitude * np.exp(1j * np.angle(own)), (2, 3)))
    torch.testing.assert_close(fourier(source, target, band), torch.tensor(mixed.real).float())


def test_dcan():
    rig = DenseRig(DCAN, translation={"encoder": "test_resnet", "width": 2})
    translator = rig.method.translator
    stirred(translator)
    made, _ = translator(rig.s, rig.t)
    rig.run()

    def moments(x):
        return x.mean((2, 3), keepdim=True), (x.var((2, 3), False, True) + 1e-5).sqrt()

    own, other = map(rig.body.encoder[0], (made - 0.5, rig.t - 0.5))
    (m_s, sd_s), (m_t, sd_t) = moments(own), moments(other.detach())
    fine = (sd_t * (own - m_s) / sd_s + m_t).tanh()
    rig.expect(
        supervised=rig.ce(rig.body.decode([fine, rig.body.encoder[1](fine).tanh()], (32, 32)))
    )

    found, content, styles = map(translator.encode, (made, rig.s, rig.t))
    pairs = [zip(moments(a), moments(b), strict=True) for a, b in zip(found, styles, strict=True)]
    style = 10 * sum(F.mse_loss(*own) for level in pairs for own in level)
    expected = F.mse_loss(found[-1], adain(content[-1], styles[-1])), style
    torch.testing.assert_close(
        (rig.terms["content"], rig.terms["style"]), expected, rtol=0.02, atol=0
    )


def test_bdl():
    rig = DenseRig(BDL, 0.25, translation=SMALL, **NARROW)
    stirred(rig.method.translator)
    rig.run()
    g, f = rig.method.translator.to_target.translate, rig.method.translator.to_source.translate
    m = deepcopy(rig.body).requires_grad_(False)

    def apart(a, b):
        return (m(a).softmax(1) - m(b).softmax(1)).abs().mean()

    sides = (g, f, rig.s), (f, g, rig.t)
    rig.expect(perceptual=sum(0.1 * apart(a(x), x) + 10 * apart(b(a(x)), x) for a, b, x in sides))
    seen = []
    for rig.method.progress in np.arange(0.15, 1, 0.1):
        seen.append(
            [k for k in ("perceptual", "adversarial", "pseudo_label") if k in rig.run().terms]
        )
    taught = ["adversarial", "pseudo_label"]
    assert seen == [[], *2 * [["perceptual"], ["adversarial"], taught, taught]]
    rig.expect(supervised=rig.ce(rig.body(g(rig.s).detach().clamp(0, 1))))


def test_dlow(monkeypatch):
    rig = DenseRig(DLOW, 0.75, translation=SMALL, **NARROW)
    stirred(rig.method.translator)
    u = torch.tensor([0.2, 0.9]).view(2, 1, 1, 1)
    monkeypatch.setattr(torch, "rand", lambda *_: u)
    rig.run()
    z, gan, cycle = u ** (1 / math.exp((0.75 - 0.5) / 0.25)), 0, 0
    ways = rig.method.translator.to_target, rig.method.translator.to_source
    for (there, back), x in ((ways, rig.s), (ways[::-1], rig.t)):
        fake = there.translate(x, z)
        assert not fake.allclose(there.translate(x, 0 * z), atol=1e-3)
        own, other = (deepcopy(w.adversary.discriminator)(fake).square() for w in (back, there))
        gan += ((1 - z) * own + z * other).mean()
        cycle += 2 * (back.translate(fake, z) - x).abs().mean()
    source = ways[0].translate(rig.s, u).detach().clamp(0, 1)
    judge = rig.method.adversaries[0].discriminator
    rig.expect(
        gan=gan,
        cycle=cycle,
        supervised=rig.ce(rig.body(source)),
        discriminator=judged(judge, rig.p(source), rig.p(rig.t), ((1 - u).sqrt(), 1)),
    )


def test_mcd_takes_the_papers_steps():
    plain = {"optimizer": "sgd", "momentum": 0, "weight_decay": 0, "lr": 0.3, "repeats": 2}
    rig, twin = (DenseRig(MCD, weight=2, **plain) for _ in range(2))
    rig.method.optimizer = Optimizers(rig.method.make_optimizers())
    rig.run()

    def d():
        first, second = two_heads(twin, twin.t)
        return 2 * (first.softmax(1) - second.softmax(1)).abs().mean()

    def source():
        return sum(map(twin.ce, two_heads(twin, twin.s)))

    def step(loss, weights):
        for p, slope in zip(weights, torch.autograd.grad(loss, weights), strict=True):
            p.data -= 0.3 * slope

    step(source() - d(), [*twin.body.head.parameters(), *twin.heads.parameters()])
    for _ in range(2):
        step(d(), list(twin.body.encoder.parameters()))
    torch.testing.assert_close(rig.method.state_dict(), twin.method.state_dict())
    torch.testing.assert_close(rig.terms["supervised"], source())


def test_adr():
    rig = Rig(ADR)
    x = torch.rand(4, 1, 8, 8)
    torch.manual_seed(1)
    found = rig.method.discrepancy([rig.f(x)], x)
    torch.manual_seed(1)
    p, q = (rig.heads["second"](F.dropout(rig.f(x))).softmax(1) for _ in range(2))
    torch.testing.assert_close(found, (p * (p / q).log() + q * (q / p).log()).sum(1) / 2)
    torch.testing.assert_close(rig.method.predictions(x)[""], rig.body(x))


def test_max_square():
    rig = DenseRig(MaxSquare, weight=2).run()
    rig.expect(squares=-2 * rig.p(rig.t).square().mean() / 2)
    rig = DenseRig(MaxSquare, weight=2, image_weights=True).run()
    total = 0
    for p in rig.p(rig.t):
        for c in range(3):
            own = p.argmax(0) == c
            total += p[:, own].square().sum() / max(1, own.sum() ** 0.2 * 1024**0.8)
    rig.expect(squares=-2 * total / (2 * 3))


def test_max_square_guides_an_auxiliary_head():
    rig = DenseRig(MaxSquare, weight=2)
    rig.method.levels = lambda x: [rig.body(x), rig.body(x).roll(1, 1) / 2]
    main, second = rig.run().method.levels(rig.t)
    p, q = main.softmax(1), second.softmax(1)
    kept = (p.amax(1) > 0.95) | (q.amax(1) > 0.95)
    rig.expect(guidance=0.2 * pixel_ce(second, (p + q).argmax(1))[kept].mean())


def test_dada():
    rig = DenseRig(DADA, weight=2, depth_weight=3, **NARROW)
    stirred(rig.heads)
    truth = rig.batch.labelled.nearness
    truth[:, :8] = 0
    rig.run()

    def forward(x):
        fine, f = rig.body.encode(x)
        code = rig.heads["depth"](f)
        logits = rig.body.decode([fine, f * rig.heads["fusion"](code)], (32, 32))
        z, p = F.interpolate(code.mean(1, keepdim=True), 32, mode="bilinear"), logits.softmax(1)
        return logits, z, -p * p.log() / math.log(3) * z

    (logits, z, own), (*_, other) = forward(rig.s), forward(rig.t)
    e = (z[:, 0] - truth)[:, 8:].abs()
    c, judge = 0.2 * e.max().item(), rig.method.adversaries[0].discriminator
    rig.expect(
        supervised=rig.ce(logits),
        depth=3 * torch.cat([e[e <= c], (e[e > c] ** 2 + c**2) / (2 * c)]).mean(),
        adversarial=2 * fooled(judge, other).mean(),
        discriminator=judged(judge, own, other),
    )


def test_dance():
    rig = Rig(DANCE, weight=2, margin=0.3)
    rig.batch.streams["unlabelled"] = rig.batch.unlabelled.select(torch.arange(3))  # 3, 1 and 0.
    bank = rig.method.bank.copy_(F.normalize(torch.randn(4, 5))).clone()
    labelled, pool = rig.run()
    f, prototypes = F.normalize(rig.f(pool)), F.normalize(rig.body[3].weight)

    def h(row, others):
        log_p = (others @ row / 0.05).log_softmax(0)
        return -(log_p.exp() * log_p).sum()

    rig.expect(
        supervised=F.cross_entropy(F.normalize(rig.f(labelled)) @ prototypes.T / 0.05, rig.y),
        clustering=2
        * mean(h(f[i], torch.cat([prototypes, bank[2:3], f[:i], f[i + 1 :]])) for i in range(3)),
        separation=-2 * mean(max((h(row, prototypes) - math.log(3) / 2).abs(), 0.3) for row in f),
    )
    torch.testing.assert_close(rig.method.bank, torch.stack([f[2], f[1], bank[2], f[0]]).detach())


def test_histogram_matching_undoes_a_tone_curve():
    target = torch.randint(256, (2, 3, 40, 40)) / 255
    assert (match_histograms(target**0.8, target) - target).abs().max() < 0.01


@pytest.mark.parametrize(
    ("target", "known", "foreign"), [([0, 1], 2, 0), ([0, 1, 2, 7], 3, 1), ([1, 2, 7, 8], 2, 2)]
)
def test_partial_and_open_targets(target, known, foreign):
    digits = load_digits()
    parts = {"source": slice(900), "target": slice(900, None)}
    for name, rows in parts.items():
        np.savez(name, images=digits.images[rows] / 16, labels=digits.target[rows])
    data = ClassificationData(
        "source.npz", "target.npz", test="target.npz", classes=[0, 1, 2], target_classes=target
    )
    method = fit(DANCE(network_args={"width": 4}), data, 30).eval()
    sets, found = data.roles.sets, method.metrics
    assert len(sets["unlabelled"]) == np.isin(digits.target[900:], target).sum()
    assert sets["unlabelled"].targets is None
    assert len(sets["test"].labels().unique()) == known
    assert ("test/h_score" in found) == bool(foreign)
    if not foreign:
        return

    def answers(role):
        logits = method.predictions(everything(sets[role]).images / 255)[""]
        return logits.argmax(1).where(entropy(logits) <= math.log(3) / 2, -1)

    a = recall_score(
        truth := sets["test"].labels(), answers("test"), labels=truth.unique(), average="macro"
    )
    b = float((answers("ood") == -1).double().mean())
    expected = {"known_accuracy": a, "unknown_accuracy": b, "h_score": 2 * a * b / (a + b)}
    assert {key: found[f"test/{key}"] for key in expected} == pytest.approx(expected)
    assert found["test/open_accuracy"] == pytest.approx((known * a + b) / (known + 1))
    assert rules(method, None, "own").threshold == math.log(3) / 2
