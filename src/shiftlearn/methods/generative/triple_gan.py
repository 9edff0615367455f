from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.losses import ramp, squared_difference
from shiftlearn.methods.parts.gan import NOISE, Generative
from shiftlearn.methods.parts.modes import frozen, untracked
from shiftlearn.networks.adversarial import ImageEncoder


class TripleGAN(Generative):
    """A discriminator judges (image, label) pairs from the data, a generator and the classifier.

        discriminator: BCE(D(x, y), 1) + BCE(D(G(z, y), y), 0) / 2 + BCE(D(u, argmax p), 0) / 2
        generator:     BCE(D(G(z, y), y), 1) / 2
        classifier:    CE(y, p) + adversarial_weight mean_U max p BCE(D(u, argmax p), 1)
                       + weight ramp(t) mean_U mean_c (p_c - p'_c)^2 + fake_weight CE(y, p(G(z, y)))

    The last term starts after `warm_up`. The consistency term is the Pi-Model's.

    Li, Xu, Zhu and Zhang, "Triple Generative Adversarial Nets", NeurIPS 2017.
    Departures: the three networks step at once, and the discriminator has one output per label
    instead of taking the label as an input.

    Args:
        weight: The consistency term's weight after the ramp.
        adversarial_weight: The weight of the discriminator's verdict on the classifier's pairs.
        fake_weight: The weight of the generated pairs as training data.
        warm_up: The share of the run without them.
        ramp_up: The ramp's length, as a share of the run.
    """

    def __init__(
        self,
        weight: float = 30.0,
        adversarial_weight: float = 0.005,
        fake_weight: float = 0.03,
        warm_up: float = 0.5,
        ramp_up: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.adversarial_weight = weight, adversarial_weight
        self.fake_weight, self.warm_up, self.ramp_up = fake_weight, warm_up, ramp_up

    @property
    def conditions(self) -> int:
        return self.classes

    def build(self) -> None:
        super().build()
        self.helpers["discriminator"] = ImageEncoder(
            self.description.channels, self.conditions, self.generator_width
        )

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool, judge = batch.unlabelled, self.helpers["discriminator"]
        x, u, noise = (
            self.weak(batch.labelled),
            self.weak(pool),
            self.noise(max(len(pool), self.conditions)),
        )
        fakes, fake_label = self.generator(noise), noise[:, NOISE:].argmax(1)
        labelled, first, second = self.together(x, u, self.weak(pool))
        confidence, guess = first.softmax(1).max(1)
        self.observe(pool, first)

        pairs = torch.cat([batch.labelled.labels, guess, fake_label])[:, None]
        verdicts = judge(torch.cat([x, u, fakes.detach()])).gather(1, pairs)[:, 0]
        real, guessed, generated = verdicts.split([len(x), len(u), len(fakes)])
        rejected = (F.softplus(guessed).mean() + F.softplus(generated).mean()) / 2
        consistency = squared_difference(first.softmax(1), second.softmax(1)).mean()
        terms = {
            "supervised": self.supervised(batch, labelled),
            "consistency": self.weight * ramp(self.progress, self.ramp_up) * consistency,
            "adversarial": self.adversarial_weight
            * (confidence * F.softplus(-guessed.detach())).mean(),
            "generator": F.softplus(-frozen(judge, fakes).gather(1, fake_label[:, None])).mean()
            / 2,
            "discriminator": F.softplus(-real).mean() + rejected,
        }
        if self.progress >= self.warm_up:
            with untracked(self.network):
                terms["fake"] = self.fake_weight * F.cross_entropy(self(fakes.detach()), fake_label)
        return terms
