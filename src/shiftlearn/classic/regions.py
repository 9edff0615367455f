"""Thresholds, growing, merging, flooding and active contours."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from skimage import filters, measure, segmentation, util

from shiftlearn.classic.algorithm import Algorithm, grey, lab
from shiftlearn.classic.seeds import BACKGROUND, UNMARKED, completed, from_box, with_background
from shiftlearn.classic.superpixels import Superpixels


def markers(image: np.ndarray, seeds: np.ndarray | None, count: int) -> np.ndarray:
    """0 where unmarked: the seeds' classes plus 1, or else about `count` points on a grid."""
    return util.regular_seeds(image.shape[:2], count) if seeds is None else completed(seeds) + 1


def enclosure(image: np.ndarray, seeds: np.ndarray | None) -> np.ndarray:
    """Where a contour starts: around the marked object, or else in the box, or a wide one."""
    if seeds is None:
        seeds = from_box((0.1, 0.1, 0.9, 0.9), *image.shape[:2])
    if seeds.max() <= BACKGROUND:
        return with_background(seeds) == UNMARKED
    seeds = completed(seeds)
    nearest = ndimage.distance_transform_edt(seeds == UNMARKED, None, False, True)
    return seeds[tuple(nearest)] > BACKGROUND


class Otsu(Algorithm):
    """The grey threshold of greatest variance between its sides. Brighter is 1 (Otsu 1979)."""

    kind = "objects"

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        values = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        return cv2.threshold(values, 0, 1, cv2.THRESH_OTSU)[1]


@dataclass(kw_only=True)
class RegionGrowing(Algorithm):
    """Each seed takes the connected pixels near its colour, and the rest go to the nearest."""

    seeds = "optional"
    tolerance: float = 15.0
    """The distance in CIELAB, per channel."""
    count: int = 40
    """Seeds on a grid, if none are given."""

    def labels(self, image: np.ndarray, seeds: np.ndarray | None) -> np.ndarray:
        colours, marks = cv2.blur(lab(image), (5, 5)), markers(image, seeds, self.count)
        taken, labels = np.pad(np.zeros(marks.shape, np.uint8), 1), np.zeros_like(marks)
        reach, flags = [self.tolerance] * 3, cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE
        places = np.argwhere(marks)
        places = places[np.argsort(-marks[tuple(places.T)], kind="stable")]  # Objects go first.
        for y, x in places[:: max(1, len(places) // 2000)].tolist():
            if not taken[y + 1, x + 1]:
                left, top, w, h = cv2.floodFill(colours, taken, (x, y), 0, reach, reach, flags | 4)[
                    3
                ]
                box = slice(top, top + h), slice(left, left + w)
                labels[box][(taken[1:-1, 1:-1][box] > 0) & (labels[box] == 0)] = marks[y, x]
        labels = np.where(marks > 0, marks if seeds is not None else labels, labels)
        return labels[tuple(ndimage.distance_transform_edt(labels == 0, None, False, True))] - 1


@dataclass(kw_only=True)
class RegionMerging(Algorithm):
    """Merges the touching superpixels that add least to the variance of colour (Ward 1963)."""

    count: int = 10
    """The regions that are left."""
    superpixels: int = 400

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        from sklearn.cluster import AgglomerativeClustering

        parts = Superpixels(image, self.superpixels)
        if len(parts) <= self.count:
            return parts.labels
        merge = AgglomerativeClustering(self.count, connectivity=parts.touching.astype(int))
        return merge.fit_predict(parts.colours)[parts.labels]


@dataclass(kw_only=True)
class Watershed(Algorithm):
    """Floods the colour gradient from markers (Vincent and Soille 1991)."""

    seeds = "optional"
    count: int = 30
    """Markers on a grid, if no seeds are given."""
    sigma: float = 2.0

    def labels(self, image: np.ndarray, seeds: np.ndarray | None) -> np.ndarray:
        colours = cv2.GaussianBlur(lab(image), (0, 0), self.sigma)
        slopes = cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        return segmentation.watershed(slopes.sum(2), markers(image, seeds, self.count)) - 1


@dataclass(kw_only=True)
class Snake(Algorithm):
    """An elastic curve that shrinks onto the edges (Kass et al. 1988)."""

    kind, seeds, most_classes = "objects", "optional", 2
    side: int | None = 320
    elasticity: float = 0.02
    stiffness: float = 1.0
    steps: int = 1000

    def labels(self, image: np.ndarray, seeds: np.ndarray | None) -> np.ndarray:
        start = max(measure.find_contours(np.pad(enclosure(image, seeds), 1), 0.5), key=len) - 1
        start = start[np.linspace(0, len(start) - 2, 120).astype(int)]
        edges = filters.sobel(cv2.GaussianBlur(grey(image), (0, 0), 2))
        pull = cv2.GaussianBlur(edges / (edges.max() + 1e-9), (0, 0), 1)
        curve = segmentation.active_contour(
            pull, start, self.elasticity, self.stiffness, 1, 0, 0.05, max_num_iter=self.steps
        )
        corners = curve[:, ::-1].round().astype(np.int32)
        return cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), [corners], 1)


@dataclass(kw_only=True)
class ChanVese(Algorithm):
    """A level set that parts two mean greys by a short boundary (Chan and Vese 2001)."""

    kind, seeds, most_classes = "objects", "optional", 2
    side: int | None = 256
    length: float = 0.1
    """The weight of the boundary's length."""
    steps: int = 150

    def labels(self, image: np.ndarray, seeds: np.ndarray | None) -> np.ndarray:
        start = enclosure(image, seeds)
        inside = segmentation.chan_vese(
            grey(image), self.length, 1, 1, 1e-4, self.steps, 2, (start - 0.5).astype(np.float32)
        )
        return inside if seeds is None else np.where(seeds == UNMARKED, inside, seeds)
