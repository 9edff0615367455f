"""Edge detectors. Their masks are 1 on an edge."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage import filters

from shiftlearn.classic.algorithm import Algorithm, grey


@dataclass(kw_only=True)
class Gradient(Algorithm):
    kind = "edges"
    sigma: float = 1.0
    """Of the Gaussian blur that comes first."""
    threshold: float | None = None
    """A share of the strongest response. By default, Otsu's."""

    def strength(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def smoothed(self, image: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(grey(image), (0, 0), self.sigma)

    def cut(self, strength: np.ndarray) -> float:
        return (
            self.threshold * strength.max() if self.threshold else filters.threshold_otsu(strength)
        )

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        strength = self.strength(self.smoothed(image))
        return strength > self.cut(strength)


class Sobel(Gradient):
    """The gradient's size, from 3 x 3 differences."""

    def strength(self, values: np.ndarray) -> np.ndarray:
        return cv2.magnitude(cv2.Sobel(values, -1, 1, 0), cv2.Sobel(values, -1, 0, 1))


class Roberts(Gradient):
    """The gradient's size, from 2 x 2 diagonal differences."""

    def strength(self, values: np.ndarray) -> np.ndarray:
        return filters.roberts(values)


class Kirsch(Gradient):
    """The strongest of eight compass kernels."""

    def strength(self, values: np.ndarray) -> np.ndarray:
        strongest, kernel = np.zeros_like(values), np.zeros(9, np.float32)
        for turn in range(8):
            kernel[[0, 1, 2, 5, 8, 7, 6, 3]] = np.roll([5, 5, 5, -3, -3, -3, -3, -3], turn)
            strongest = np.maximum(strongest, cv2.filter2D(values, -1, kernel.reshape(3, 3)))
        return strongest


class Laplacian(Sobel):
    """Zero crossings of the Laplacian of a Gaussian, where the gradient is strong."""

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        positive = (cv2.Laplacian(self.smoothed(image), -1) > 0).astype(np.uint8)
        crossing = positive > cv2.erode(
            positive, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        )
        return crossing & super().labels(image, seeds)


class Canny(Sobel):
    """Thinned ridges of the gradient, followed down to half the threshold (Canny 1986)."""

    def labels(self, image: np.ndarray, seeds: None) -> np.ndarray:
        values = 2000 * self.smoothed(image)  # OpenCV takes the slopes as 16-bit integers.
        x, y = (cv2.Sobel(values, -1, *order) for order in ((1, 0), (0, 1)))
        high = float(self.cut(cv2.magnitude(x, y)))
        return (
            cv2.Canny(x.astype(np.int16), y.astype(np.int16), high / 2, high, L2gradient=True) > 0
        )
