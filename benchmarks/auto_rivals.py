"""The methods of `auto_accuracy.py`. Their lengths give each about the time that `Auto` takes."""

from dataclasses import replace

import torch
import torch.nn.functional as F

import shiftlearn
from shiftlearn import Draw
from shiftlearn.losses import one_hot, to_shares
from shiftlearn.methods.parts.probing import Probing
from shiftlearn.networks.features import cached_features
from shiftlearn.ood.foreignness import nearest
from shiftlearn.ood.graph import Graph


def lasting(steps, *bases):
    return type(bases[-1].__name__, bases, {"default_steps": steps, "__module__": __name__})


class LabelPropagation(shiftlearn.Supervised, Probing):
    """Label spreading over 15 neighbours with class-mass normalisation, on the trained features.

    A test image takes the mean label of its 15 nearest training images.
    """

    def unit_features(self, role):
        if self.network.frozen:
            return F.normalize(self.features(role))
        return self.data.map(role, lambda s: F.normalize(self.embed(s.images / 255)[1]))

    def streams(self, batch_size):
        return super().streams(batch_size) | {"unlabelled": Draw("unlabelled", 1)}

    def test_step(self, batch):
        if not hasattr(self, "answers"):
            labels = one_hot(self.data.roles.sets["labelled"].labels(), self.classes)
            points = torch.cat([self.unit_features("labelled"), self.unit_features("unlabelled")])
            graph, seeds = Graph(points, 15), F.pad(labels, (0, 0, 0, len(points) - len(labels)))
            spread = graph.smooth(seeds / graph.degree.sqrt(), 0.9, 30) * graph.degree.sqrt()
            spread = to_shares(spread / spread[len(labels) :].sum(0).clamp(min=1e-9))
            spread[: len(labels)] = labels
            self.answers = {
                role: spread[nearest(self.unit_features(role), points, 15)[1]].mean(1)
                for role in {"test", "ood"} & set(self.data.roles.sets)
            }
        streams = batch.streams.items()
        return {role: {"": (self.answers[role][s.index] + 1e-9).log()} for role, s in streams}


class OnFrozen(Probing):
    """Runs a method on cached features. Each pool image has one strong view, the same throughout.

    That takes twice `Auto`'s passes through the backbone.
    """

    def weak(self, samples):
        role = next(role for role, own in self.batch.streams.items() if own is samples)
        return self.features(role)[samples.index]

    def strong(self, samples):
        if "strong" not in self._features:
            pool = self.data.roles.sets["unlabelled"]
            with torch.random.fork_rng(), torch.autocast("cpu", enabled=False):
                torch.manual_seed(0)  # Every split then shares the views, and their features.
                images = pool.images.permute(0, 3, 1, 2) / 255
                views = self.views.strong(images, torch.rand(len(images)) < 0.5)
            views = (255 * views).byte().permute(0, 2, 3, 1)
            self._features["strong"] = cached_features(self.network, replace(pool, images=views))
        return self._features["strong"][samples.index]

    def frame(self, batch):
        self.batch = batch
        return batch

    def levels(self, features):
        return [self.classify(features)]

    def forward(self, features):
        return self.classify(features)

    def embed(self, *features):
        joined = torch.cat(features)
        return self.classify(joined), (joined - self.centre) / self.spread


class Auto(shiftlearn.Auto):
    default_steps = 600


class Supervised(shiftlearn.Supervised):
    default_steps = 600


FROM_SCRATCH = {
    "LabelPropagation": lasting(3000, LabelPropagation),
    "FixMatch": lasting(900, shiftlearn.FixMatch),
    "UASD": lasting(1200, shiftlearn.UASD),
    "IOMatch": lasting(750, shiftlearn.IOMatch),
}
ON_FROZEN = {"LabelPropagation": lasting(1, LabelPropagation)} | {
    name: lasting(1000, OnFrozen, getattr(shiftlearn, name))
    for name in ("FixMatch", "UASD", "IOMatch")
}
