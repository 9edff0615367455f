"""Clusters of colours, and superpixels. Clusters are numbered from dark to light."""

from dataclasses import dataclass

import cv2
import numpy as np

from shiftlearn.classic.algorithm import Algorithm, lab
from shiftlearn.classic.superpixels import Superpixels, slic
from shiftlearn.errors import require

SAMPLE = 10_000
"""Pixels that a colour model is fitted to."""


def sample(points: np.ndarray) -> np.ndarray:
    return points[np.random.default_rng(0).choice(len(points), min(SAMPLE, len(points)), False)]


def centres(points: np.ndarray, count: int) -> np.ndarray:
    """By k-means, sorted by their first value."""
    cv2.setRNGSeed(0)
    few, stop = sample(points), (cv2.TERM_CRITERIA_MAX_ITER, 20, 0)
    found = cv2.kmeans(few, min(count, len(few)), None, stop, 2, cv2.KMEANS_PP_CENTERS)[2]
    return found[found[:, 0].argsort()]


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From (..., D) and (K, D) to (..., K)."""
    lengths = np.einsum("...d,...d", points, points)[..., None] + np.square(others).sum(1)
    return np.maximum(lengths - 2 * points @ others.T, 1e-3)


@dataclass(kw_only=True)
class KMeans(Algorithm):
    """Each pixel goes to the nearest of `count` mean colours."""

    count: int = 4

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        colours = lab(image)
        return squared_distances(colours, centres(colours.reshape(-1, 3), self.count)).argmin(2)


@dataclass(kw_only=True)
class FuzzyCMeans(Algorithm):
    """k-means with memberships in proportion to 1 / d^2 (Bezdek 1981)."""

    side: int | None = 512
    count: int = 4
    window: int = 0
    """For the spatial form (Chuang et al. 2006): the side over which memberships are summed."""
    steps: int = 15

    def memberships(self, colours: np.ndarray, means: np.ndarray) -> np.ndarray:
        u = 1 / squared_distances(colours, means)
        u /= np.einsum("yxk->yx", u)[..., None]
        if self.window:
            u *= cv2.blur(u, (self.window, self.window)).reshape(u.shape)
            u /= np.einsum("yxk->yx", u)[..., None]
        return u

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        colours = lab(image)
        means = centres(points := colours.reshape(-1, 3), self.count)
        for _ in range(self.steps):
            weights = np.square(self.memberships(colours, means)).reshape(len(points), -1)
            means = weights.T @ points / (np.einsum("nk->k", weights)[:, None] + 1e-9)
        return self.memberships(colours, means).argmax(2)


@dataclass(kw_only=True)
class MeanShift(Algorithm):
    """Superpixels climb to the modes of colour and place (Comaniciu and Meer 2002)."""

    colour: float = 18.0
    """The bandwidth in CIELAB."""
    reach: float = 0.5
    """The bandwidth in place, as a share of the side."""
    superpixels: int = 400

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        from sklearn.cluster import mean_shift

        parts = Superpixels(image, self.superpixels)
        points = np.hstack([parts.colours / self.colour, parts.places / self.reach])
        return mean_shift(points, bandwidth=1, bin_seeding=True)[1][parts.labels]


@dataclass(kw_only=True)
class Spectral(Algorithm):
    """Clusters the eigenvectors of the superpixels' graph (Ng et al. 2002)."""

    count: int = 8
    superpixels: int = 400

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        from sklearn.cluster import spectral_clustering

        parts = Superpixels(image, self.superpixels)
        if len(parts) <= self.count + 1:
            return parts.labels
        weights = parts.affinities(parts.colours)
        return spectral_clustering(weights, n_clusters=self.count, random_state=0)[parts.labels]


@dataclass(kw_only=True)
class SLIC(Algorithm):
    """Superpixels by local k-means on colour and place (Achanta et al. 2012)."""

    count: int = 200
    compactness: float = 10.0

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        return slic(image, self.count, self.compactness)


@dataclass(kw_only=True)
class LSC(Algorithm):
    """Superpixels by linear spectral clustering (Li and Chen 2015)."""

    count: int = 200
    compactness: float = 0.075

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            hasattr(cv2, "ximgproc"),
            "LSC needs OpenCV's contrib build, and another build has replaced it. Install it: "
            "pip install --force-reinstall --no-deps opencv-contrib-python-headless",
        )

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        height, width = image.shape[:2]
        step = int(np.clip((height * width / self.count) ** 0.5, 3, min(height, width) // 2))
        colours = cv2.cvtColor(cv2.GaussianBlur(image, (3, 3), 0), cv2.COLOR_RGB2Lab)
        found = cv2.ximgproc.createSuperpixelLSC(colours, step, self.compactness)
        found.iterate(10)
        found.enforceLabelConnectivity(step**2 // 4)
        return found.getLabels()
