"""An image as a small graph of superpixels, which keeps the costly algorithms linear in pixels."""

from functools import cached_property

import cv2
import numpy as np
from scipy import sparse

from shiftlearn.classic.algorithm import lab, renumbered


def slic(image: np.ndarray, count: int, compactness: float = 10) -> np.ndarray:
    from skimage.segmentation import slic as cluster

    colours = lab(image)
    scale = max(float(np.ptp(colours)), 1e-6)  # scikit-image stretches its input to [0, 1].
    return cluster(colours, count, compactness / scale, 5, convert2lab=False, start_label=0)


class Superpixels:
    def __init__(self, image: np.ndarray, count: int) -> None:
        self.image, self.labels = image, renumbered(slic(cv2.blur(image, (3, 3)), count, 15))
        self.areas = np.bincount(self.labels.ravel())

    def __len__(self) -> int:
        return len(self.areas)

    def means(self, values: np.ndarray) -> np.ndarray:
        """(n, D), from (h, w, D) values on any grid over the image."""
        (height, width), (rows, columns) = self.labels.shape, values.shape[:2]
        y, x = np.arange(height) * rows // height, np.arange(width) * columns // width
        cells, own = (y[:, None] * columns + x).ravel(), self.labels.ravel()
        shares = sparse.coo_array((1 / self.areas[own], (own, cells)), (len(self), rows * columns))
        return (shares @ values.reshape(rows * columns, -1)).astype(np.float32)

    @cached_property
    def colours(self) -> np.ndarray:
        return self.means(lab(self.image))

    @cached_property
    def places(self) -> np.ndarray:
        """(n, 2) centres, from 0 to 1."""
        size = self.labels.shape
        return self.means(np.indices(size).transpose(1, 2, 0)) / size

    @cached_property
    def touching(self) -> np.ndarray:
        """(n, n) booleans."""
        found, labels = np.zeros((len(self), len(self)), bool), self.labels
        found[labels[1:], labels[:-1]] = found[labels[:, 1:], labels[:, :-1]] = True
        return (found | found.T) & ~np.eye(len(self), dtype=bool)

    def affinities(self, features: np.ndarray) -> np.ndarray:
        """(n, n): exp(-d^2 / the mean d^2) between those that touch."""
        first, second = np.nonzero(self.touching)
        squares = np.square(features[first] - features[second]).sum(1)
        weights = np.zeros(self.touching.shape)
        weights[first, second] = (
            np.exp(-squares / (squares.sum() / max(1, len(squares)) + 1e-9)) + 1e-4
        )
        return weights
