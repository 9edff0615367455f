"""Self-supervision: tell how an image was turned or flipped."""

import torch
from torch import Tensor

from shiftlearn.networks.network import resize

TURNS, TURNS_AND_FLIPS = 4, 6


def transformed(images: Tensor, kinds: int) -> tuple[Tensor, Tensor]:
    """Equal runs of the images under each quarter turn and then each flip, and their labels.

    An image that is not square is stretched back to its shape.
    """
    parts = images.tensor_split(kinds)
    changed = [
        resize(part.rot90(k, (2, 3)), images.shape[2:]) if k < TURNS else part.flip(7 - k)
        for k, part in enumerate(parts)
        if len(part)
    ]
    labels = [images.new_full((len(part),), k, dtype=torch.long) for k, part in enumerate(parts)]
    return torch.cat(changed), torch.cat(labels)
