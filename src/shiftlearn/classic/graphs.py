"""Cuts of, and walks on, a graph of pixels or superpixels."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage import segmentation

from shiftlearn.classic.algorithm import Algorithm, graph_cuts, lab
from shiftlearn.classic.clustering import centres, sample, squared_distances
from shiftlearn.classic.regions import markers
from shiftlearn.classic.seeds import BACKGROUND, UNMARKED, completed, with_background
from shiftlearn.classic.superpixels import Superpixels

CERTAIN = 1e4
"""The cost of going against a seed."""


def costs(colours: np.ndarray, labels: np.ndarray, components: int) -> np.ndarray:
    """(H, W, C): minus the log-likelihood under a Gaussian mixture of each class's pixels."""
    from sklearn.mixture import GaussianMixture

    found = np.full((*labels.shape, labels.max() + 1), CERTAIN)
    for c in np.unique(labels[labels != UNMARKED]):
        own = np.tile(sample(colours[labels == c])[:2000], (2, 1)).astype(float)  # It needs two.
        count = min(components, len(np.unique(own, axis=0)))
        model = GaussianMixture(count, tol=0.01, reg_covar=4, random_state=0).fit(own)
        found[..., c] = -model.score_samples(colours.reshape(-1, 3)).reshape(labels.shape)
    return found


def seeded_costs(colours: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    seeds = completed(seeds)
    found, marks = costs(colours, seeds, 4), seeds[..., None]
    return np.where(marks == UNMARKED, found, CERTAIN * (marks != np.arange(found.shape[2])))


@dataclass(kw_only=True)
class Felzenszwalb(Algorithm):
    """Joins regions unless their border outweighs their insides (Felzenszwalb et al. 2004)."""

    side: int | None = 1024
    scale: float = 500.0
    """Higher gives larger regions."""
    smallest: float = 0.005
    """A region's least share of the image."""

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        return segmentation.felzenszwalb(
            image, self.scale, 0.8, int(self.smallest * image.size / 3)
        )


@dataclass(kw_only=True)
class NormalisedCut(Algorithm):
    """Halves the superpixels' graph again and again, by its eigenvectors (Shi and Malik 2000)."""

    threshold: float = 0.04
    """It stops where the cut would cost more."""
    superpixels: int = 400

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        from skimage.graph import RAG, cut_normalized

        parts, graph = Superpixels(image, self.superpixels), RAG()
        weights = parts.affinities(parts.colours)
        graph.add_nodes_from((node, {"labels": [node]}) for node in range(len(parts)))
        graph.add_weighted_edges_from(
            (i, j, weights[i, j]) for i, j in np.argwhere(weights).tolist()
        )
        return cut_normalized(parts.labels, graph, self.threshold, rng=0)


@dataclass(kw_only=True)
class GraphCut(Algorithm):
    """The exact least sum of colour costs and contrast-weighted borders (Boykov and Jolly 2001)."""

    kind, seeds, most_classes = "objects", "required", 2
    side: int | None = 640
    smoothness: float = 30.0
    cuts = True

    def labels(self, image: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        colours, graph = lab(image), graph_cuts().GraphFloat()
        nodes, unary = graph.add_grid_nodes(seeds.shape), seeded_costs(colours, seeds)
        for axis, neighbour in enumerate((7, 5)):  # Below and to the right, in a 3 x 3 window.
            squares = np.square(colours - np.roll(colours, -1, axis)).sum(2)
            weights = self.smoothness * np.exp(-squares / (2 * squares.mean() + 1e-9))
            graph.add_grid_edges(nodes, weights, np.eye(9)[neighbour].reshape(3, 3), True)
        graph.add_grid_tedges(nodes, unary[..., -1], unary[..., 0])
        graph.maxflow()
        return graph.get_grid_segments(nodes)


@dataclass(kw_only=True)
class GrabCut(Algorithm):
    """Graph cuts in turn with refitting both colour models (Rother et al. 2004)."""

    kind, seeds, most_classes = "objects", "required", 2
    side: int | None = 480
    steps: int = 3

    def labels(self, image: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        seeds, likely = with_background(seeds), True
        if seeds.max() > BACKGROUND:
            likely = seeded_costs(lab(image), seeds).argmin(2)
        guess = np.where(likely, cv2.GC_PR_FGD, cv2.GC_PR_BGD)
        mask = np.where(seeds == UNMARKED, guess, seeds).astype(np.uint8)
        cv2.setRNGSeed(0)
        models = np.zeros((1, 65)), np.zeros((1, 65))
        cv2.grabCut(image, mask, (0, 0, 0, 0), *models, self.steps, cv2.GC_INIT_WITH_MASK)
        return np.isin(mask, (cv2.GC_FGD, cv2.GC_PR_FGD))


@dataclass(kw_only=True)
class MRF(Algorithm):
    """Gaussian colour costs and a Potts prior, by expansion moves (Boykov et al. 2001)."""

    seeds = "optional"
    side: int | None = 320
    count: int = 4
    """The classes, which start from k-means, if no seeds are given."""
    smoothness: float = 6.0
    cuts = True

    def labels(self, image: np.ndarray, seeds: np.ndarray | None) -> np.ndarray:
        colours = lab(image)
        if seeds is None:
            means = centres(colours.reshape(-1, 3), self.count)
            unary = costs(colours, squared_distances(colours, means).argmin(2), 1)
        else:
            unary = seeded_costs(colours, seeds)
        potts = self.smoothness * (1 - np.eye(unary.shape[2]))
        return graph_cuts().fastmin.aexpansion_grid(unary, potts, max_cycles=2)


@dataclass(kw_only=True)
class RandomWalker(Algorithm):
    """Each pixel takes the seed that a walk from it would most likely reach first (Grady 2006)."""

    seeds = "optional"
    side: int | None = 256
    count: int = 20
    """Seeds on a grid, if none are given."""
    beta: float = 1000.0
    """Higher makes edges harder to cross."""

    def labels(self, image: np.ndarray, seeds: np.ndarray | None) -> np.ndarray:
        marks = markers(image, seeds, self.count)
        if marks.all():
            return marks - 1
        classes, places = np.unique(marks, return_inverse=True)  # It wants no gaps.
        colours = cv2.GaussianBlur(image, (0, 0), 1) / 255
        found = segmentation.random_walker(colours, places, self.beta, "bf", channel_axis=2)
        return classes[found] - 1
