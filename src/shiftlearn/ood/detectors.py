"""Scores for how foreign an image is to a trained classifier. Higher is more foreign."""

from collections.abc import Iterable
from typing import Literal, Protocol, cast, get_args, runtime_checkable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn import seeds
from shiftlearn.data import Description
from shiftlearn.data.image_set import ImageSet
from shiftlearn.errors import require, require_known
from shiftlearn.evaluation.classification import doubt
from shiftlearn.losses import entropy
from shiftlearn.networks import Network
from shiftlearn.networks.committee import vote
from shiftlearn.ood.foreignness import nearest
from shiftlearn.ood.gaussians import Gaussians
from shiftlearn.views import to_float

Detector = Literal[
    "softmax",
    "energy",
    "odin",
    "dropout",
    "mahalanobis",
    "mahalanobis_odin",
    "knn",
    "own",
    "ensemble",
]
DETECTORS: tuple[Detector, ...] = get_args(Detector)
NEED_LABELLED = {"mahalanobis", "mahalanobis_odin", "knn"}

NEIGHBOURS, MOST_LABELLED = 50, 50_000
DROPOUT_PASSES, HEAD_DROPOUT = 10, 0.5
TEMPERATURE, STEP = 1000.0, 0.0014
GRADIENT_PIXELS = 2**18
"""How many of the network's input pixels go through a backward pass at once."""


class Classifier(Protocol):
    description: Description
    peers: list

    @property
    def device(self) -> torch.device: ...
    @property
    def scored(self) -> Network: ...
    def predictions(self, images: Tensor) -> dict[str, Tensor]: ...
    def outputs(self, images: Tensor) -> dict[str, Tensor]: ...
    def classify(self, features: Tensor) -> Tensor: ...


@runtime_checkable
class OwnScore(Protocol):
    """A method with a score of its own. Its `unknown_above`, if it has one, is a threshold."""

    def foreignness(self, logits: Tensor, features: Tensor) -> Tensor: ...


def available(method: Classifier) -> list[Detector]:
    lacking = {"own": not isinstance(method, OwnScore), "ensemble": not method.peers}
    return [name for name in DETECTORS if not lacking.get(name)]


def check(method: Classifier, names: Iterable[str]) -> None:
    for name in names:
        require_known("detector", name, DETECTORS)
        require(
            name != "own" or isinstance(method, OwnScore),
            f"{type(method).__name__} has no score of its own.",
        )
        require(name != "ensemble" or method.peers, "The ensemble detector needs --ensemble.")


class Detectors:
    """Several detectors on one method, which must be in evaluation mode.

    `softmax` and `ensemble` judge the prediction, which peers may share in. The others judge the
    method's own network.

    Args:
        labelled: The training images, for the detectors that compare with their features.
    """

    def __init__(
        self, method: Classifier, names: Iterable[Detector], labelled: ImageSet | None = None
    ) -> None:
        self.method, self.names = method, list(names)
        check(method, self.names)
        if NEED_LABELLED & set(self.names):
            assert labelled is not None
            self._fit(labelled)

    def __call__(self, images: Tensor) -> tuple[Tensor, dict[Detector, Tensor]]:
        """The prediction's logits, and each detector's scores."""
        with torch.inference_mode(False), torch.no_grad():  # Some take a gradient.
            images = to_float(images).clone()
            if self.names == ["softmax"]:  # It suits a network without a head too.
                logits = self.method.outputs(images)[""]
                return logits, {"softmax": doubt(logits).double()}
            with self.method.scored.recording() as recorded:
                outputs = self.method.outputs(images)
            logits, own = outputs[""], outputs.get("checkpoint_1", outputs[""])
            features = recorded[0].flatten(1)
            scores = {
                "softmax": lambda: doubt(logits),
                "ensemble": lambda: entropy(logits),
                "energy": lambda: -own.logsumexp(1),
                "own": lambda: cast(OwnScore, self.method).foreignness(own, features),
                "mahalanobis": lambda: self.gaussians.distance(features),
                "knn": lambda: self._knn(features),
                "dropout": lambda: self._dropout(images, features),
                "odin": lambda: torch.cat([self._odin(part) for part in self._parts(images)]),
                "mahalanobis_odin": lambda: torch.cat(
                    [self._nudged(part) for part in self._parts(images)]
                ),
            }
            return logits, {name: scores[name]().double() for name in self.names}

    def _logits(self, images: Tensor) -> Tensor:
        return self.method.predictions(images)[""]

    def _features(self, images: Tensor) -> Tensor:
        return self.method.scored.with_features(images)[1]

    def _fit(self, labelled: ImageSet) -> None:
        features, labels = [], []
        with torch.inference_mode(False), torch.no_grad():
            for samples in labelled.sample(MOST_LABELLED, self.method.device):
                features += [self._features(to_float(part)) for part in self._parts(samples.images)]
                labels.append(samples.labels)
            self.gaussians = Gaussians(torch.cat(features), torch.cat(labels))
            self.bank = F.normalize(torch.cat(features))
        # A farther neighbour than half a class would say nothing about that class.
        self.k = min(
            NEIGHBOURS, max(1, int(torch.cat(labels).unique(return_counts=True)[1].min()) // 2)
        )

    def _parts(self, images: Tensor) -> tuple[Tensor, ...]:
        height, width = self.method.scored.input_size or images.shape[2:]
        return images.split(max(1, GRADIENT_PIXELS // (height * width)))

    def _knn(self, features: Tensor) -> Tensor:
        """The squared distance to the k-th nearest unit feature (Sun et al. 2022)."""
        return 2 - 2 * nearest(F.normalize(features), self.bank, self.k)[0][:, -1]

    def _dropout(self, images: Tensor, features: Tensor) -> Tensor:
        """The entropy of the mean over passes with dropout (Gal and Ghahramani 2016).

        A network that has no dropout gets it on the head's input.
        """
        layers = [
            m
            for m in self.method.scored.modules()
            if isinstance(m, nn.Dropout | nn.Dropout2d) and m.p
        ]
        device = images.device
        with torch.random.fork_rng([] if device.type == "cpu" else [device]):
            seeds.reseed(device, "dropout")
            try:
                for layer in layers:
                    layer.train()
                passes = [
                    self._logits(images)
                    if layers
                    else self.method.classify(F.dropout(features, HEAD_DROPOUT))
                    for _ in range(DROPOUT_PASSES)
                ]
            finally:
                for layer in layers:
                    layer.eval()
        return entropy(vote(passes))

    def _odin(self, images: Tensor) -> Tensor:
        """Minus the top tempered probability, after a step that raises it (Liang et al. 2018)."""
        from pytorch_ood.detector import odin_preprocessing

        moved = odin_preprocessing(self._logits, images, eps=STEP, temperature=TEMPERATURE)
        return doubt(self._logits(moved).double() / TEMPERATURE)

    def _nudged(self, images: Tensor) -> Tensor:
        """The Mahalanobis distance, after a step that lowers it (Lee et al. 2018)."""
        with torch.enable_grad():
            x = images.detach().requires_grad_()
            [slope] = torch.autograd.grad(self.gaussians.distance(self._features(x)).sum(), x)
        return self.gaussians.distance(self._features(images - STEP * slope.sign()))
