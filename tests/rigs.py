"""One step of a method on a network whose outputs a test chooses, or can work out by hand."""

from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import nn

from shiftlearn import Batch, Description, Samples, Views
from shiftlearn.networks import Segmenter

COUNTS = {"labelled": 4, "unlabelled": 4, "val": 2}
TWO_CLASSES = Description("classification", ["a", "b"], 8, 8, 1, False, COUNTS, {})
THREE_CLASSES = Description("classification", ["a", "b", "c"], 8, 8, 1, False, COUNTS, {})


def samples(*index, labels=None):
    generator = torch.Generator().manual_seed(len(index))
    images = torch.randint(256, (len(index), 1, 8, 8), dtype=torch.uint8, generator=generator)
    return Samples(images, torch.tensor(index), labels and torch.tensor(labels))


BATCH = Batch(
    0, {"labelled": samples(0, labels=[0]), "unlabelled": samples(0, 1), "val": samples(0)}
)


def step(method, *passes, progress=1.0):
    """One step in which the network's passes give these probabilities of the first class."""
    if not method.built:
        method.build_for(TWO_CLASSES)
    logits = [torch.tensor([[p, 1 - p] for p in ps]).log().requires_grad_() for ps in passes]
    queue = iter(logits)
    method.levels = lambda images: [next(queue) + 0]
    method.progress = progress
    terms = method.losses(BATCH)
    sum(terms.values()).backward()
    return {name: term.item() for name, term in terms.items()}, [x.grad for x in logits]


class Recorded(Views):
    """Adds noise, more of it in the strong view, and keeps the views in the order asked for."""

    def __init__(self):
        object.__setattr__(self, "cutout", 0)
        object.__setattr__(self, "made", [])

    def weak(self, images, mirror, noise=0.2):
        self.made.append((images + noise * torch.randn_like(images)).clamp(0, 1))
        return self.made[-1]

    def strong(self, images, mirror):
        return self.weak(images, mirror, 0.6)


class Rig:
    """A method on a network without noise or batch norm, so that a test can redo its passes."""

    def __init__(self, cls, progress=1.0, **settings):
        torch.manual_seed(0)
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(64, 5), nn.Tanh(), nn.Linear(5, 3))
        for parameter in self.body.parameters():
            parameter.data *= 4
        self.method = cls(network=self.body, views=Recorded(), normalisation="none", **settings)
        self.method.build_for(THREE_CLASSES)
        self.method.progress, self.heads = progress, self.method.network.branches
        self.batch = Batch(
            0,
            {
                "labelled": samples(0, 1, 2, labels=[0, 2, 2]),
                "unlabelled": samples(3, 1, 0, 2),
                "val": samples(0, 1, labels=[1, 0]),
            },
        )
        self.y = self.batch.labelled.labels

    def run(self):
        """The views of one step. Its terms are then in `terms`."""
        self.method.views.made.clear()
        self.terms = self.method.losses(self.batch)
        return list(self.method.views.made)

    def p(self, images):
        return self.body(images).softmax(1)

    def f(self, images):
        return self.body[:3](images)

    def expect(self, **terms):
        """These terms must have these values, and together give the same gradients."""
        for name, term in terms.items():
            assert term.abs() > 1e-5, f"{name} is zero, and so shows nothing"
            torch.testing.assert_close(self.terms[name], term, rtol=1e-4, atol=1e-6, msg=name)
        weights = [p for p in self.method.parameters() if p.requires_grad]
        slopes = [
            torch.autograd.grad(
                sum(own[k] for k in terms), weights, retain_graph=True, materialize_grads=True
            )
            for own in (self.terms, terms)
        ]
        torch.testing.assert_close(*slopes, rtol=1e-3, atol=1e-5)


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def ce(target, p):
    """Of one image: for a class, or for a distribution."""
    target = torch.as_tensor(target)
    return -p[target].log() if target.ndim == 0 else -(target * p.log()).sum()


def kl(target, p):
    return ce(target, p) - ce(target, target)


def mse(p, q):
    return ((p - q) ** 2).mean()


def bce(target, s):
    return -target * s.log() - (1 - target) * (1 - s).log()


class TinySegmenter(Segmenter):
    """Two maps, and neither noise nor batch norm."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.ModuleList([nn.Conv2d(3, 4, 3, padding=1), nn.Conv2d(4, 5, 4, 4)])
        self.head = nn.Conv2d(9, 3, 1)
        for parameter in self.parameters():
            parameter.data *= 4

    def encode(self, x):
        fine = self.encoder[0](x - 0.5).tanh()
        return [fine, self.encoder[1](fine).tanh()]

    def decode(self, maps, size):
        return self.head(torch.cat([maps[0], F.interpolate(maps[1], tuple(size))], 1))


class DenseRig(Rig):
    """Likewise for a segmenter. Its weak views are the images themselves: `s` and `t`."""

    def __init__(self, cls, progress=0.5, **settings):
        torch.manual_seed(0)
        self.body = TinySegmenter()
        self.method = cls(
            network=self.body, views=Views(jitter=0), normalisation="none", **settings
        )
        self.method.build_for(Description("segmentation", list("abc"), 32, 32, 3, True, COUNTS, {}))
        self.method.progress, self.heads = progress, self.method.network.branches
        self.s, self.t = F.interpolate(torch.rand(4, 3, 8, 8), 32, mode="bilinear").split(2)
        self.y = F.interpolate(torch.randint(3, (2, 1, 4, 4)).float(), 32)[:, 0].long()
        self.y[:, :4] = 255
        index, inside = torch.arange(2), torch.ones(2, 32, 32, dtype=torch.bool)
        source = Samples(self.s, index, self.y, inside, torch.rand(2, 32, 32))
        self.batch = Batch(
            0, {"labelled": source, "unlabelled": Samples(self.t, index, None, inside)}
        )

    def run(self):
        """One step. The test can then repeat its random draws, in the same order."""
        torch.manual_seed(1)
        self.terms = self.method.losses(self.batch)
        torch.manual_seed(1)
        return self

    def f(self, images):
        return self.body.encode(images)[-1]

    def ce(self, logits, labels=None):
        return F.cross_entropy(logits, self.y if labels is None else labels, ignore_index=255)

    def hot(self):
        return torch.stack([self.y == c for c in range(3)], 1).float()


def pixel_ce(logits, labels):
    return -logits.log_softmax(1).gather(1, labels[:, None])[:, 0]


def fooled(judge, x, label=0):
    """Each decision's BCE, through a copy of the judge that takes no gradient."""
    return bce(label, deepcopy(judge).requires_grad_(False)(x).sigmoid())


def judged(judge, zeros, ones, weights=(1, 1)):
    first, second = (judge(x.detach()).sigmoid() for x in (zeros, ones))
    return ((weights[0] * bce(0, first)).mean() + (weights[1] * bce(1, second)).mean()) / 2
