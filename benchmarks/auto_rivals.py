"""The methods of `auto_accuracy.py`. Their lengths give each about the time that `Auto` takes."""

import torch
import torch.nn.functional as F

import shiftlearn
from shiftlearn import Draw
from shiftlearn.losses import one_hot, to_shares
from shiftlearn.methods.parts.probing import Probing
from shiftlearn.ood.foreignness import nearest
from shiftlearn.ood.graph import Graph


def lasting(steps, *bases):
    return type(bases[0].__name__, bases, {"default_steps": steps, "__module__": __name__})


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
    """Gives a method the probe's standardised features, and its cached ones for scoring."""

    def embed(self, *images):
        features = super().embed(*images)[1]
        return self.classify(features), (features - self.centre) / self.spread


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
ON_FROZEN = {
    "LabelPropagation": lasting(1, LabelPropagation),
    "FixMatch": lasting(75, shiftlearn.FixMatch, OnFrozen),
    "UASD": lasting(90, shiftlearn.UASD, OnFrozen),
    "IOMatch": lasting(75, shiftlearn.IOMatch, OnFrozen),
}
