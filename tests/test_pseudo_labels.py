"""The pseudo-label methods' losses, against worked examples and slow, obvious versions."""

import math

import pytest
import torch
from rigs import Rig, ce, mean, mse, step
from torch.nn.functional import one_hot

from shiftlearn import FlexMatch, FreeMatch, MixMatch, PseudoLabel, RealMix, ReMixMatch, SoftMatch
from shiftlearn.methods.parts.mixup import mix_up
from shiftlearn.views.ctaugment import BINS, OPERATIONS, CTAugment

approx = pytest.approx


def test_pseudo_label():
    terms, _ = step(
        PseudoLabel(threshold=0.95, weight=2, ramp_up=0.4), [0.8, 0.04, 0.9], progress=0.1
    )
    assert terms["pseudo_label"] == approx(2 * 0.25 * -math.log(0.96) / 2, rel=1e-4)


def test_flexmatch():
    method = FlexMatch()
    terms, _ = step(method, [0.97, 0.45], [0.8, 0.4, 0.1])
    assert terms["pseudo_label"] == approx(-(math.log(0.4) + math.log(0.9)) / 2), "thresholds of 0"
    assert method.confident_labels.tolist() == [1, 0, 0, 0]

    method.confident_labels.copy_(torch.tensor([1, 2, 1, 1]))  # Thresholds of 0.95 and 0.19.
    terms, _ = step(method, [0.9, 0.45], [0.8, 0.4, 0.1])
    assert terms["pseudo_label"] == approx(-math.log(0.9) / 2, rel=1e-5)
    assert method.confident_labels.tolist() == [1, 2, 1, 1], "doubt erases no label"


def test_freematch():
    method = FreeMatch(decay=0.5, fairness_weight=2)
    # tau = 0.625, p~ = (0.575, 0.425) and h~ = (0.5, 0.5): the thresholds are 0.625 and 0.462.
    terms, _ = step(method, [0.9, 0.4], [0.8, 0.7, 0.1])
    assert terms["pseudo_label"] == approx(-(math.log(0.7) + math.log(0.9)) / 2, rel=1e-5)
    assert terms["fairness"] == approx(
        2 * (0.575 * math.log(0.4) + 0.425 * math.log(0.6)), rel=1e-5
    )

    terms, [_, slope] = step(method, [0.52, 0.53], [0.8, 0.7, 0.1])  # tau = 0.575
    assert terms["pseudo_label"] == terms["fairness"] == slope[1:].abs().sum() == 0


def test_softmatch():
    # The mean of q stays uniform, so alignment changes nothing.
    method = SoftMatch(decay=0.5)
    step(method, [0.9, 0.1], [0.8, 0.7, 0.1])
    terms, _ = step(method, [0.6, 0.4], [0.8, 0.7, 0.1])
    weight = math.exp(-((0.6 - 0.65) ** 2) / (2 * 0.25 / 4))
    assert terms["pseudo_label"] == approx(-weight * (math.log(0.7) + math.log(0.9)) / 2, rel=1e-5)

    step(method, [0.9, 0.9], [0.8, 0.7, 0.1])  # It is now (0.7, 0.3).
    aligned = (0.9 / 0.7) / (0.9 / 0.7 + 0.1 / 0.3)
    assert method.mean_confidence.value.item() == approx((0.65 + aligned) / 2, rel=1e-5)


def test_mix_up_mixes_images_and_targets_alike():
    images, targets = mix_up(torch.eye(50).view(50, 1, 5, 10), torch.eye(50), 0.75)
    torch.testing.assert_close(images.flatten(1), targets)
    assert targets.diagonal().min() >= 0.5
    assert len(targets.diagonal().unique()) > 40, "a share per image"


@pytest.fixture
def mixing(monkeypatch):
    """Mixes each row with a quarter of the one before."""

    def mixed(*values):
        return [0.75 * x + 0.25 * x.roll(1, 0) for x in values[:2]]

    for name in ("mixmatch", "remixmatch"):
        monkeypatch.setattr(f"shiftlearn.methods.pseudo_label.{name}.mix_up", mixed)
    return mixed


def mixtures(rig, mixing):
    first, second, labelled = rig.run()
    q = ((rig.p(first) + rig.p(second)).detach() / 2) ** 2
    q = q / q.sum(1, keepdim=True)
    x, y = mixing(torch.cat([labelled, first, second]), torch.cat([one_hot(rig.y), q, q]))
    return rig.p(x), y


def test_mixmatch(mixing):
    rig = Rig(MixMatch, progress=0.1, weight=8, ramp_up=0.4)
    p, y = mixtures(rig, mixing)
    rig.expect(supervised=mean(map(ce, y[:3], p)), consistency=2 * mean(map(mse, p[3:], y[3:])))


def test_realmix(mixing):
    rig = Rig(RealMix, progress=0.1, weight=8, ramp_up=0, drop=0.25, annealing="linear")
    rig.body[-1].bias.data[2] += 5
    p, y = mixtures(rig, mixing)
    kept = sorted(range(3, 11), key=lambda i: p[i].max())[2:]
    unlearned = [i for i in range(3) if p[i, rig.y[i]] <= 0.4]
    assert 0 < len(unlearned) < 3
    rig.expect(
        supervised=mean(ce(y[i], p[i]) for i in unlearned),
        consistency=8 * mean(mse(p[i], y[i]) for i in kept),
    )


def test_remixmatch(mixing):
    rig = Rig(ReMixMatch, progress=0.2, ramp_up=0.4, augment="randaugment", rotation_weight=0.5)
    prior, earlier = torch.tensor([0.5, 0.3, 0.2]), torch.tensor([0.1, 0.1, 0.8])
    rig.method.prior, rig.method.recent[5] = prior, earlier
    weak, first, second, labelled = rig.run()
    q = (rig.p(weak) * prior / (rig.p(weak).mean(0) + earlier)).detach() ** 2
    q = q / q.sum(1, keepdim=True)
    x, y = mixing(torch.cat([labelled, first, second, weak]), torch.cat([one_hot(rig.y), q, q, q]))
    turned = torch.stack([image.rot90(k, (1, 2)) for k, image in enumerate(first)])
    rig.expect(
        supervised=mean(map(ce, y[:3], rig.p(x))),
        mixed=0.75 * mean(map(ce, y[3:], rig.p(x)[3:])),
        anchor=0.25 * mean(map(ce, q, rig.p(first))),
        rotation=0.5 * mean(map(ce, range(4), rig.heads["rotation"](rig.f(turned)).softmax(1))),
    )


def test_ctaugment_learns_from_probes_and_then_avoids_bad_levels():
    augment, images = CTAugment(), torch.rand(2000, 1, 6, 6)
    augment.learn(torch.tensor([[3, 3, 4]]), torch.tensor([0.2, 0.4, 1.0]))
    assert augment.scores[0, 3:6].tolist() == approx([0.99**2 + 0.3 * (1 - 0.99**2), 1, 1])

    augment.scores[:, 2:] = 0.7
    assert set((augment(images, 2).bins % BINS).flatten().tolist()) == {0, 1}
    probed = augment(images, 2, probe=True)
    assert len(probed.bins.unique()) == augment.scores.numel()

    view, [bins] = augment(images, 1)
    inverted = bins == list(OPERATIONS).index("invert") * BINS + 1
    level = ((view - images).abs().sum((1, 2, 3)) / (1 - 2 * images).abs().sum((1, 2, 3)))[inverted]
    assert 1 / BINS <= level.min() < level.max() < 2 / BINS


@pytest.mark.parametrize("channels", [1, 3])
def test_ctaugment_keeps_images_in_range(channels):
    view = CTAugment()(torch.rand(400, channels, 5, 9), 3).images
    assert view.shape == (400, channels, 5, 9)
    assert 0 <= view.min() < view.max() <= 1
