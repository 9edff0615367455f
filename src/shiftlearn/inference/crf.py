"""A fully connected CRF (Krähenbühl and Koltun 2011), by mean-field inference.

Departure: the appearance kernel is approximated on a sparse bilateral grid (Barron et al. 2015),
not on the permutohedral lattice.
"""

import cv2
import numpy as np
from scipy import sparse
from scipy.special import softmax

STEPS = 5
APPEARANCE, SMOOTHNESS = 4.0, 1.0
"""The two kernels' weights."""
REACH, COLOUR = 0.02, 10.0
"""The appearance kernel's deviations, as a share of the longer side and in levels of 255."""


class BilateralBlur:
    """Each pixel's mean over all those of about its place and colour, in linear time."""

    def __init__(self, image: np.ndarray, reach: float, colour: float) -> None:
        axes = [*np.indices(image.shape[:2]) / reach, *np.moveaxis(image, 2, 0) / colour]
        cells = np.stack(axes).reshape(len(axes), -1).round().astype(np.int64) + 1
        strides = np.cumprod([1, *cells.max(1)[:-1] + 2])
        keys, self.cell = np.unique(strides @ cells, return_inverse=True)
        self.splat = sparse.csr_array(
            (np.ones(len(self.cell), np.float32), (self.cell, range(len(self.cell))))
        )
        self.links = []
        for stride in strides:
            _, low, high = np.intersect1d(keys + stride, keys, True, return_indices=True)
            link = sparse.csr_array((np.ones(len(low), np.float32), (low, high)), (len(keys),) * 2)
            self.links.append(link + link.T)
        self.total = self._blurred(self.splat.sum(1)[:, None])

    def _blurred(self, sums: np.ndarray) -> np.ndarray:
        for link in self.links:
            sums = sums + link @ sums
        return sums

    def __call__(self, values: np.ndarray) -> np.ndarray:
        means = self._blurred(self.splat @ values.reshape(len(self.cell), -1)) / self.total
        return means[self.cell].reshape(values.shape)


def refine(logits: np.ndarray, image: np.ndarray) -> np.ndarray:
    """(H, W, C) logits, moved to agree among nearby pixels of like colour in the uint8 image."""
    alike, refined = BilateralBlur(image, REACH * max(image.shape[:2]), COLOUR), logits
    for _ in range(STEPS):
        q = softmax(refined, 2)
        refined = logits + APPEARANCE * alike(q) + SMOOTHNESS * cv2.GaussianBlur(q, (0, 0), 1)
    return refined
