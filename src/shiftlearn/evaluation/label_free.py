"""A score for checkpoints that needs no labels of the target."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.data import Description
from shiftlearn.data.image_set import ImageSet
from shiftlearn.losses import entropy
from shiftlearn.views import to_float

TEMPERATURE, PIXELS = 0.05, 100


def neighbourhood_density(p: Tensor) -> Tensor:
    """The mean entropy of each row's softmax over its cosines to the other rows."""
    unit = F.normalize(p)
    return entropy((unit @ unit.T / TEMPERATURE).fill_diagonal_(-1e4)).mean()


@torch.no_grad()
def soft_neighbourhood_density(
    predict: Callable[[Tensor], Tensor], pool: ImageSet, data: Description, device: torch.device
) -> float:
    """SND (Saito et al., ICCV 2021). Higher is better: the pool's predictions form tight clusters.

    A segmenter's is the mean over images, each with the same 100 random pixels.
    """
    dense, size = data.task == "segmentation", data.batch_size()
    parts = pool.sample(100 if dense else 2000, device)
    logits = (predict(to_float(images)) for part in parts for images in part.images.split(size))
    if not dense:
        return float(neighbourhood_density(torch.cat(list(logits)).softmax(1)))
    order = torch.Generator().manual_seed(0)
    pixels = torch.randint(pool.images.shape[1] * pool.images.shape[2], [PIXELS], generator=order)
    rows = (own.flatten(1).T[pixels].softmax(1) for batch in logits for own in batch)
    return float(torch.stack(list(map(neighbourhood_density, rows))).mean())
