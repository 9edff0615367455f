"""Changes of colour and sharpness, which leave every pixel in its place."""

import torch
from kornia import color, enhance, filters
from torch import Tensor

from shiftlearn.views.geometry import send, uniform

BLUR_SIDE = 5


def jitter(images: Tensor, strength: float | Tensor) -> Tensor:
    """Brightness, contrast and saturation change by up to `strength`, which may be per image."""
    factors = send(1 + strength * uniform(3 * len(images), 1).view(3, -1), images)
    images = enhance.adjust_brightness_accumulative(images, factors[0])
    images = enhance.adjust_contrast_with_mean_subtraction(images, factors[1])
    return enhance.adjust_saturation_with_gray_subtraction(images, factors[2])


def distort(images: Tensor, strength: float = 0.3, grey: float = 0.0) -> Tensor:
    """Jitter for 80% of the images, no colour for the share `grey`, and blur for half."""
    jittered, greyed, blurred, sigma = torch.rand(4, len(images))
    with torch.autocast(images.device.type, enabled=False):
        images = jitter(images, strength * (jittered < 0.8))
        if grey and images.shape[1] == 3:
            chosen = send(greyed < grey, images).view(-1, 1, 1, 1)
            images = color.rgb_to_grayscale(images).where(chosen, images)
        bells = filters.get_gaussian_kernel1d(BLUR_SIDE, (0.15 + sigma * (blurred < 0.5))[:, None])
        bells = send(bells, images)
        return filters.filter2d_separable(images, bells, bells)
