"""k-means on the device."""

import torch
from torch import Tensor

from shiftlearn import seeds

ITERATIONS = 20


def k_means(points: Tensor, count: int, seed: int) -> Tensor:
    """Each point's cluster, by Lloyd's algorithm from points that `seed` picks."""
    first = torch.from_numpy(seeds.generator(seed, "k-means").permutation(len(points))[:count])
    centres = points[first.to(points.device, non_blocking=True)]
    with torch.autocast(points.device.type, enabled=False):
        for _ in range(ITERATIONS):
            cluster = torch.cdist(points, centres).argmin(1)
            sums = torch.zeros_like(centres).index_add_(0, cluster, points)
            sizes = points.new_zeros(len(centres), 1).index_add_(
                0, cluster, torch.ones_like(points[:, :1])
            )
            centres = (sums / sizes).where(sizes > 0, centres)
    return cluster
