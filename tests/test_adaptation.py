"""The adaptation and co-training losses against slow, obvious versions."""

import csv
import math
from copy import deepcopy

import plain_advent
import pytest
import torch
import torch.nn.functional as F
from helpers import assert_same, fit, tiny_data, tiny_method
from lightning import Callback
from torch import nn

from shiftlearn import (
    AdaBN,
    AdvEnt,
    Batch,
    CyCADA,
    DeepCoTraining,
    Description,
    FixMatch,
    MinEnt,
    Samples,
    Views,
)
from shiftlearn.losses.supervised import Criterion
from shiftlearn.methods.parts.adversary import ImageHistory
from shiftlearn.networks.adversarial import Translator

STILL = {"views": Views(jitter=0), "normalisation": "none"}
TINY = STILL | {"network_args": {"width": 2, "depth": 1}}


@pytest.fixture
def batch():
    torch.manual_seed(0)

    def samples(labelled):
        labels = torch.randint(3, (2, 32, 32))
        labels[:, :4] = 255
        inside = torch.ones(2, 32, 32, dtype=torch.bool)
        return Samples(
            torch.rand(2, 3, 32, 32), torch.arange(2), labels if labelled else None, inside
        )

    return Batch(0, {"labelled": samples(1), "labelled_2": samples(1), "unlabelled": samples(0)})


def built(method, progress=1.0):
    method.build_for(Description("segmentation", list("abc"), 32, 32, 3, False, {}, {}))
    method.progress = progress
    return method


def gradients(module):
    return {name: p.grad for name, p in module.named_parameters() if p.grad is not None}


def test_advent_gives_the_gradients_of_the_four_steps(batch):
    settings = {"weight": 0.001, "statistics": "separate", "discriminator_width": 4}
    method = built(AdvEnt(network="deeplab-v2/resnet10t", **settings, **STILL))
    for p in method.parameters():
        p.data += 0.02 * torch.randn_like(p)  # timm starts each residual branch at zero.
    network = plain_advent.with_plain_heads(deepcopy(method.network.body))
    judges = nn.ModuleList(deepcopy(adversary.discriminator) for adversary in method.adversaries)
    source, target = batch.labelled, batch.unlabelled.images
    for labels in (
        source.labels,
        torch.full_like(source.labels, 255),
    ):  # Then the target term alone.
        for module in (method, network, judges):
            module.zero_grad()
        source.target = labels
        sum(method.losses(batch).values()).backward()
        plain_advent.backward(network, judges, source.images, labels, target)
        ours = [method.network.body, *(adversary.discriminator for adversary in method.adversaries)]
        for mine, plain in zip(ours, [network, *judges], strict=True):
            assert gradients(mine).keys() == gradients(plain).keys()
            for name, expected in gradients(plain).items():
                assert (gradients(mine)[name] - expected).norm() <= 5e-3 * expected.norm(), name


def test_minent_with_the_entropy_range_and_the_class_prior(batch):
    method = built(
        MinEnt(weight=2, entropy_range=0.25, prior_weight=3, statistics="separate", **TINY)
    )
    method.class_shares.copy_(torch.tensor([0.98, 0.01, 0.01]))
    batch.unlabelled.inside[:, 16:] = False
    terms = method.losses(batch)
    p = method(batch.unlabelled.images).softmax(1)[:, :, :16].flatten(2)
    entropies = -(p * p.log()).sum(1) / math.log(3)
    torch.testing.assert_close(terms["entropy"], 2 * entropies.topk(128).values.mean())
    lack = (0.5 * method.class_shares - p.mean(2)).clamp(min=0).sum(1).mean()
    assert lack > 0
    torch.testing.assert_close(terms["class_prior"], 3 * lack)


def test_adabn_stores_the_pools_statistics_alone(batch):
    method = built(AdaBN(**TINY))
    reference = deepcopy(method.network)
    method.losses(batch)
    reference(batch.unlabelled.images)
    means = [
        [b for k, b in n.named_buffers() if "running" in k] for n in (method.network, reference)
    ]
    assert_same(*means)


def test_cycadas_translation_terms(batch):
    settings = {"cycle_weight": 10, "identity_weight": 0.5, "translator_width": 2}
    method = built(CyCADA(translator_residual=False, **settings, **TINY), progress=0.2)
    terms = method.losses(batch)
    forth, back = method.cyclegan.to_target, method.cyclegan.to_source
    g, f, d_t, d_s = (
        forth.translate,
        back.translate,
        forth.adversary.discriminator,
        back.adversary.discriminator,
    )
    s, t, task = batch.labelled.images, batch.unlabelled.images, method.network.eval()

    def distance(a, b):
        return ((2 * a - 1) - (2 * b - 1)).abs().mean()

    def squared(verdict, label):  # Here real is 0 and fake is 1.
        return (verdict - label).square().mean()

    expected = {
        "gan": squared(d_t(g(s)), 0) + squared(d_s(f(t)), 0),
        "cycle": 10 * (distance(f(g(s)), s) + distance(g(f(t)), t)),
        "identity": 5 * (distance(g(t), t) + distance(f(s), s)),
        "image_discriminator": sum(
            (squared(d(real), 0) + squared(d(fake), 1)) / 2
            for d, real, fake in ((d_t, t, g(s)), (d_s, s, f(t)))
        ),
        "semantic": sum(
            F.cross_entropy(task(h(x)), task(x).argmax(1)) for h, x in ((g, s), (f, t))
        ),
    }
    torch.testing.assert_close(terms, expected)

    def reached(name):
        method.zero_grad()
        terms[name].backward(retain_graph=True)
        return {key.split(".")[2] if "cyclegan" in key else "other" for key in gradients(method)}

    assert reached("gan") == reached("semantic") == {"translate"}
    assert reached("image_discriminator") == {"adversary"}


@pytest.mark.parametrize(("history", "is_open"), [(0.9, True), (0.5, False)])
def test_cycadas_gate(batch, history, is_open):
    method = built(CyCADA(feature_weight=0.1, statistics="separate", gate_steps=10, **TINY))
    method.accuracies.fill_(history)
    terms = method.losses(batch)
    verdict = method.adversary.discriminator(method(batch.unlabelled.images))
    torch.testing.assert_close(terms["adversarial"], is_open * 0.1 * F.softplus(verdict).mean())


@pytest.mark.parametrize("task", CyCADA.tasks)
def test_each_of_cycadas_stages_moves_its_own_networks(task):
    class Watch(Callback):
        def on_train_batch_start(self, trainer, method, *_):
            self.before = deepcopy(dict(method.named_parameters()))

        def on_train_batch_end(self, trainer, method, *_):
            changed = [k for k, p in method.named_parameters() if not p.equal(self.before[k])]
            moved.append({name.split(".")[0] for name in changed})

    moved = []
    method = fit(
        tiny_method("CyCADA", task, stages=(1, 1, 1, 1)),
        tiny_data(task),
        callbacks=Watch(),
        log_every_n_steps=1,
    )
    assert moved == [{"network"}, {"cyclegan"}, {"network"}, {"network", "adversary"}]
    with (method.run_folder / "metrics.csv").open() as file:
        assert [row["step"] for row in csv.DictReader(file) if row["train/cycle"]] == ["1"]
    assert "and their translations" in (method.run_folder / "report.html").read_text()


def test_the_history_shows_old_images_half_of_the_time():
    history, old = ImageHistory(4, (1, 1, 1)), []
    for step in range(200):
        shown = history.exchange(torch.full((2, 1, 1, 1), (step + 1) / 255), step) * 255
        assert 0.5 < shown.min() <= shown.max() < step + 1.5
        old += (shown < step + 0.5).flatten().tolist()
    assert 0.4 < sum(old) / len(old) < 0.6


def test_deep_co_training(batch):
    method = built(DeepCoTraining(agreement_weight=2, diversity_weight=3, **TINY)).eval()
    terms = method.losses(batch)
    networks, own, pool = (
        method.network.members,
        [batch.labelled, batch.labelled_2],
        batch.unlabelled,
    )
    p = [network(pool.images).softmax(1) for network in networks]
    assert not torch.allclose(*p), "they start from different weights"

    def kl(a, b):
        return (a * (a / b).log()).sum(1).mean()

    diversity = []
    for i, j in ((0, 1), (1, 0)):
        for x, y in ((own[i].images, own[i].labels), (pool.images, p[i].argmax(1))):
            x = x.clone().requires_grad_()
            [slope] = torch.autograd.grad(F.cross_entropy(networks[i](x), y, ignore_index=255), x)
            attacked = (x + 0.03 * slope.sign()).clamp(0, 1)
            diversity.append(kl(networks[i](x).softmax(1), networks[j](attacked).softmax(1)))
    mean = (p[0] + p[1]) / 2
    expected = {
        "supervised": sum(
            F.cross_entropy(network(s.images), s.labels, ignore_index=255)
            for network, s in zip(networks, own, strict=True)
        ),
        "agreement": 2 * (kl(p[0], mean) + kl(p[1], mean)) / 2,
        "diversity": 3 * sum(diversity) / 4,
    }
    torch.testing.assert_close(terms, expected)
    torch.testing.assert_close(method.predictions(pool.images)[""].exp(), mean)
    assert not gradients(method), "the attack leaves nothing in the parameters"


def test_co_training_reports_each_network_and_the_vote():
    method = fit(
        tiny_method("DeepCoTraining", "segmentation", networks=3), tiny_data("segmentation")
    )
    assert {"test/miou", "test/network_1/miou", "test/network_3/miou"} <= set(method.metrics)


def test_fixmatch_mixes_the_targets_with_the_pixels(batch):
    sure = nn.Conv2d(3, 3, 1, bias=False)
    sure.weight.data = 50 * torch.eye(3)[..., None, None]
    method = built(
        FixMatch(
            network=sure,
            threshold=0,
            normalisation="none",
            views=Views(jitter=0, operations=0, cutout=1),
        )
    )
    batch.unlabelled.images = (
        F.one_hot(torch.arange(2), 3)[..., None, None].expand(-1, -1, 32, 32).float()
    )
    assert method.losses(batch)["pseudo_label"] < 1e-6
    mixed, labels = method.views.cutmix(batch.unlabelled.images, batch.unlabelled.images.argmax(1))
    assert labels[0].unique().tolist() == [0, 1]
    assert_same(mixed.argmax(1), labels)


def test_class_weights_and_dice(batch):
    logits, labels = torch.randn(2, 3, 32, 32), batch.labelled.labels
    weights = torch.tensor([1.0, 2, 5])
    expected = F.cross_entropy(logits, labels, weights, ignore_index=255)
    p, y = logits.softmax(1)[:, :, 4:], labels[:, 4:]
    dice = [
        (2 * p[:, c][y == c].sum() + 1) / (p[:, c].sum() + (y == c).sum() + 1) for c in range(3)
    ]
    criterion = Criterion(3, weights.tolist(), dice=0.5)
    torch.testing.assert_close(criterion([logits], labels), expected + 0.5 * (1 - sum(dice) / 3))
    criterion.balance(torch.tensor([100.0, 10, 1]))
    assert criterion.weights.tolist() == pytest.approx([0.1, 1, 10])


def test_a_saturated_translation_can_be_translated_back():
    translator = Translator(1, width=2, blocks=0, residual=True)
    translator.layers[-1].bias.data.fill_(-50)
    restored = translator(translator(torch.rand(1, 1, 8, 8)))
    restored.sum().backward()
    assert all(p.grad.isfinite().all() for p in translator.parameters())
