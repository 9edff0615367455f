"""What a pool is made of: duplicates, clusters, and the images that best stand for it."""

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.cluster import MiniBatchKMeans
from sklearn.manifold import TSNE
from torch import Tensor

from shiftlearn.data.image_set import ImageSet
from shiftlearn.ood.foreignness import nearest, subset
from shiftlearn.views import to_float

SAME_PICTURE = 0.998
"""The correlation of two thumbnails above which they are one picture, resized or saved again."""
BLOCK = 4096


def thumbnails(images: ImageSet) -> Tensor:
    """Unit vectors of 12 x 12 pixels, less their mean."""
    parts = (to_float(s.images).mean(1, keepdim=True) for s in images.sample(len(images)))
    small = torch.cat([F.adaptive_avg_pool2d(part, 12).flatten(1) for part in parts])
    return F.normalize(small - small.mean(1, keepdim=True), eps=1e-3)


def duplicates(small: Tensor, hashes: np.ndarray) -> dict[int, int]:
    """For each image that repeats an earlier one, that one's position.

    Sorted along one direction, copies lie close, so only neighbouring blocks are compared.
    """
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    earliest = torch.from_numpy(first[inverse])
    direction = torch.randn(small.shape[1], generator=torch.Generator().manual_seed(0))
    order = (small @ direction).argsort()
    for start in range(0, len(order), BLOCK):
        own, near = order[start : start + BLOCK], order[max(0, start - BLOCK) : start + 2 * BLOCK]
        near = near.sort().values
        found, place = (small[own] @ small[near].T > SAME_PICTURE).max(1)
        earliest[own] = earliest[own].minimum(near[place].where(found, own))
    return {at: original for at, original in enumerate(earliest.tolist()) if original < at}


def clusters(features: Tensor) -> np.ndarray:
    """Up to 8 clusters, numbered from 1 by size."""
    count = min(8, len(features[:200].unique(dim=0)) // 10)
    if count < 2:
        return np.ones(len(features), int)
    found = MiniBatchKMeans(count, n_init=5, random_state=0).fit_predict(features.numpy())
    return (-np.bincount(found)).argsort(stable=True).argsort()[found] + 1


def to_label_next(labelled: Tensor, pool: Tensor, count: int) -> list[int]:
    """Greedy facility location: each pick brings the most pool images closer to a labelled one."""
    candidates = subset(len(pool), 2000, "candidates")
    similarity = pool[candidates] @ pool[candidates].T
    covered, picks = nearest(pool[candidates], labelled, 1)[0][:, 0], []
    for _ in range(min(count, len(candidates))):
        gain, pick = (similarity - covered).relu().sum(1).max(0)
        if gain <= 1e-6:
            break
        covered = covered.maximum(similarity[pick])
        picks.append(int(candidates[pick]))
    return picks


def flatten(features: Tensor) -> np.ndarray:
    """(N, 2), by t-SNE."""
    tsne = TSNE(
        perplexity=min(30, (len(features) - 1) / 3), init="random", max_iter=500, random_state=0
    )
    return tsne.fit_transform(features.numpy())
