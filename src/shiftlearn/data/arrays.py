"""Arrays of images, as people have them, to uint8 tensors of one shape."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.description import Shape
from shiftlearn.errors import require
from shiftlearn.files.decoding import to_uint8


def as_images(array: np.ndarray) -> Tensor:
    """(N, H, W, C) uint8 from (N, H, W), (N, H, W, C) or (N, C, H, W) with 1 or 3 channels."""
    require(array.size and array.dtype.kind in "biuf", "it holds no numeric images")
    if array.ndim == 3:
        array = array[..., None]
    if array.ndim == 4 and array.shape[3] not in (1, 3) and array.shape[1] in (1, 3):
        array = array.transpose(0, 2, 3, 1)
    require(
        array.ndim == 4 and array.shape[3] in (1, 3),
        f"its images have shape {array.shape}, not (N, H, W) or (N, H, W, 1 or 3)",
    )
    return torch.from_numpy(np.require(to_uint8(array), requirements=["C", "W"]))


def conform(images: Tensor, shape: Shape) -> Tensor:
    """(N, H, W, C) uint8 images in another size or channel count."""
    if images.shape[1:] == shape:
        return images
    conformed = torch.empty(len(images), *shape, dtype=torch.uint8)
    for part, out in zip(images.split(256), conformed.split(256), strict=True):
        part = part.float()
        if part.shape[3] > shape.channels:
            part = part @ torch.tensor([[0.299], [0.587], [0.114]])
        part = F.interpolate(part.permute(0, 3, 1, 2), shape[:2], mode="bilinear", antialias=True)
        out.copy_(part.permute(0, 2, 3, 1).round())
    return conformed
