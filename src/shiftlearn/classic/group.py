"""What the co-segmentation algorithms share: superpixels, features, and a first guess."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.special import expit, softmax

from shiftlearn.classic.algorithm import grey, lab
from shiftlearn.classic.clustering import centres
from shiftlearn.classic.superpixels import Superpixels
from shiftlearn.errors import downloading, require
from shiftlearn.files.workers import ahead

SUPERPIXELS, WORDS, PARTNERS = 300, 48, 16
"""An image is compared with at most `PARTNERS` others, so that time is linear in the group."""
RIDGE, ROUNDS, CUT = 0.003, 3, 0.6
"""Of the discriminant, and the share of its range in an image above which the object lies."""

Describe = Callable[[np.ndarray], np.ndarray]
"""From an image to (h, w, D) features on a grid over it."""


def colour_and_texture(image: np.ndarray) -> np.ndarray:
    """CIELAB, and the local energy of the slopes at two scales."""
    planes = [lab(image) / (20, 10, 10)]
    for sigma in (1, 3):
        blurred = cv2.GaussianBlur(grey(image), (0, 0), sigma)
        slopes = (abs(cv2.Sobel(blurred, -1, *order)) for order in ((1, 0), (0, 1)))
        planes += [3 * np.sqrt(sigma * cv2.blur(own, (9, 9)).clip(0)) for own in slopes]
    return np.dstack(planes)


def backbone(name: str) -> Describe:
    """The last map of a timm network, which is pretrained if its name has a weights tag."""
    import timm
    import torch

    from shiftlearn.networks.encoders import Encoder

    require(timm.is_model(name), f"The features are `colour` or a timm name, not {name}.")
    device, config = "cuda" if torch.cuda.is_available() else "cpu", timm.get_pretrained_cfg(name)
    with downloading(name, "use --algorithm.features colour."):
        encoder = Encoder(name, pretrained="." in name).to(device).eval()
    stride = encoder.model.feature_info.reduction()[-1]

    @torch.inference_mode()
    def describe(image: np.ndarray) -> np.ndarray:
        size = [stride * max(1, round(side / stride)) for side in image.shape[1::-1]]
        pixels = (cv2.resize(image, size) / 255 - config.mean) / config.std  # type: ignore[union-attr]
        maps = encoder(torch.tensor(pixels[None]).float().permute(0, 3, 1, 2).to(device))[-1]
        return torch.nn.functional.normalize(maps[0].permute(1, 2, 0), dim=2).cpu().numpy()

    return describe


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-9)


def stretched(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / (np.ptp(values) + 1e-9)


@dataclass
class Member:
    """One image of a group. Its arrays have a row per superpixel."""

    parts: Superpixels
    features: np.ndarray
    """Of unit length."""

    @cached_property
    def areas(self) -> np.ndarray:
        return self.parts.areas / self.parts.areas.mean()

    @cached_property
    def weights(self) -> np.ndarray:
        return self.parts.affinities(self.features)

    @cached_property
    def laplacian(self) -> np.ndarray:
        return np.diag(self.weights.sum(1)) - self.weights

    @cached_property
    def rim(self) -> np.ndarray:
        labels = self.parts.labels
        edges = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
        return np.bincount(edges, minlength=len(self.parts)) > 0

    def smoothed(self, values: np.ndarray, reach: float) -> np.ndarray:
        return np.linalg.solve(np.eye(len(values)) + reach * self.laplacian, values)


class Group:
    def __init__(self, images: Iterable[np.ndarray], describe: Describe) -> None:
        split = ahead(lambda image: Superpixels(image, SUPERPIXELS), images)
        own = [(parts, parts.means(describe(parts.image))) for parts in split]
        mean = np.mean([features.mean(0) for _, features in own], 0)
        self.members = [Member(parts, unit(features - mean)) for parts, features in own]

    def partners(self, index: int) -> list[int]:
        count = len(self.members)
        return [(index + step) % count for step in range(1, min(count, PARTNERS + 1))]

    @cached_property
    def words(self) -> list[np.ndarray]:
        """Per image, (n, K) soft memberships in a vocabulary that the group shares."""
        vocabulary = unit(centres(np.concatenate([m.features for m in self.members]), WORDS))
        return [softmax(20 * m.features @ vocabulary.T, 1) for m in self.members]

    def histogram(self, index: int, shares: np.ndarray) -> np.ndarray:
        """Of the words, over these shares of an image's superpixels."""
        counts = (shares * self.members[index].areas) @ self.words[index] + 1e-3
        return counts / counts.sum()

    @cached_property
    def guess(self) -> list[np.ndarray]:
        """Per image, from 0 to 1: like the middles of the other images, and unlike their rims."""
        return self._refined([self._central(member) for member in self.members])

    @staticmethod
    def _central(member: Member) -> np.ndarray:
        middle = np.exp(-np.square(member.parts.places - 0.5).sum(1) / 0.18)
        unlike = stretched(
            -np.sort(member.features @ member.features[member.rim].T)[:, -8:].mean(1)
        )
        return stretched(member.smoothed(middle * unlike, 1))

    def _refined(self, shares: list[np.ndarray]) -> list[np.ndarray]:
        """By a linear discriminant over the whole group, which keeps what recurs."""
        features = np.concatenate([member.features for member in self.members])
        features = np.hstack([features, np.ones_like(features[:, :1])])
        ridge = RIDGE * len(features) * np.eye(features.shape[1])
        fit, first = np.linalg.inv(features.T @ features + ridge), list(shares)
        for _ in range(ROUNDS):
            direction = (fit @ (features.T @ np.concatenate(shares)))[:-1]
            for i, member in enumerate(self.members):
                likeness = stretched(member.smoothed(member.features @ direction, 0.3))
                shares[i] = expit(10 * (likeness - CUT) + 3 * (first[i] - 0.5))
        return shares
