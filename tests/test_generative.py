"""The GANs' losses against slow, obvious versions, with each player's own gradient."""

from copy import deepcopy
from itertools import combinations

import pytest
import torch
from rigs import Rig, bce, ce, mean, mse

from shiftlearn import BadGAN, CatGAN, FeatureMatchingGAN, TripleGAN
from shiftlearn.description import Shape
from shiftlearn.networks.adversarial import Generator


def play(cls, **settings):
    """The rig after a step, its views, the noise, the fakes, and a copy that takes no gradient."""
    rig, calls = Rig(cls, **settings), []
    rig.method.generator.register_forward_hook(lambda _, args, out: calls.append((args[0], out)))
    views = rig.run()
    return rig, views, *calls[0], deepcopy(rig.body).requires_grad_(False)


def entropy(p):
    return ce(p, p)


def real(logits):
    """With the fake class's logit fixed at 0."""
    return logits.exp().sum() / (logits.exp().sum() + 1)


def test_catgan():
    rig, (_, pool), _, fakes, fixed = play(CatGAN, weight=2)
    judged = fixed(fakes).softmax(1)
    rig.expect(
        real=2 * (mean(map(entropy, rig.p(pool))) - entropy(mean(rig.p(pool)))),
        fake=-2 * mean(map(entropy, rig.p(fakes.detach()))),
        generator=mean(map(entropy, judged)) - entropy(mean(judged)),
    )


def test_feature_matching_gan():
    rig, (_, pool), _, fakes, fixed = play(FeatureMatchingGAN, weight=2, input_noise=0)
    rig.expect(
        real_or_fake=mean(bce(1, real(z)) for z in rig.body(pool))
        + mean(bce(0, real(z)) for z in rig.body(fakes.detach())),
        generator=(mean(fixed[:3](pool)) - mean(fixed[:3](fakes))).abs().mean(),
    )


def test_bad_gan():
    settings = {"encoder_weight": 2, "pull_away_weight": 3, "entropy_weight": 4}
    rig, (_, pool), noise, fakes, fixed = play(BadGAN, input_noise=0, **settings)
    f = fixed[:3](fakes)
    centre, spread = rig.method.helpers["encoder"](fakes).chunk(2, 1)
    belief = torch.distributions.Normal(centre, spread.sigmoid() + 1e-3)
    rig.expect(
        generator=(mean(fixed[:3](pool)) - mean(f)).abs().mean()
        + 3 * mean(torch.cosine_similarity(a, b, 0) ** 2 for a, b in combinations(f, 2)),
        encoder=2 * (-belief.log_prob(noise).mean() - 0.9189385),  # Less log(2 pi) / 2.
        entropy=4 * mean(map(entropy, rig.p(pool))),
    )


def test_triple_gan():
    settings = {"weight": 2, "adversarial_weight": 3, "fake_weight": 4}
    rig, (labelled, pool, again), _, fakes, _ = play(TripleGAN, **settings)
    judge, classes = rig.method.helpers["discriminator"], [0, 1, 2, 0]
    fixed, (confidence, guess) = deepcopy(judge).requires_grad_(False), rig.p(pool).max(1)

    def errors(discriminator, images, labels, truth):
        return bce(truth, discriminator(images)[range(len(images)), labels].sigmoid())

    rig.expect(
        discriminator=errors(judge, labelled, rig.y, 1).mean()
        + errors(judge, fakes.detach(), classes, 0).mean() / 2
        + errors(judge, pool, guess, 0).mean() / 2,
        generator=errors(fixed, fakes, classes, 1).mean() / 2,
        adversarial=3 * (confidence * errors(fixed, pool, guess, 1)).mean(),
        consistency=2 * mean(map(mse, rig.p(pool), rig.p(again))),
        fake=4 * mean(map(ce, classes, rig.p(fakes.detach()))),
    )


@pytest.mark.parametrize("shape", [Shape(28, 28, 1), Shape(3, 70, 3), Shape(129, 65, 3)])
def test_the_generator_fits_any_shape(shape):
    images = Generator(5, shape, 2)(torch.rand(2, 5))
    assert images.shape == (2, shape.channels, shape.height, shape.width)
