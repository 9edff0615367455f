"""k-means on the device."""

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn import seeds
from shiftlearn.losses import one_hot

ITERATIONS = 20


def k_means(points: Tensor, count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Each point's cluster and the centres, by Lloyd's algorithm from points that `seed` picks."""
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
    return cluster, centres


def superpixels(images: Tensor, side: int, shrink: int = 4, compactness: float = 0.5) -> Tensor:
    """(N, side^2, h, w) memberships of 0 or 1: k-means on colour and place, from a grid (SLIC)."""
    small = F.avg_pool2d(images, shrink, ceil_mode=True)
    axes = (
        torch.linspace(0, side * compactness / 4, n, device=small.device) for n in small.shape[2:]
    )
    place = torch.stack(torch.meshgrid(*axes, indexing="ij")).expand(len(small), -1, -1, -1)
    maps = torch.cat([small, place], 1)
    points, centres = maps.flatten(2).mT, F.adaptive_avg_pool2d(maps, side).flatten(2).mT
    with torch.autocast(points.device.type, enabled=False):
        for _ in range(5):
            members = one_hot(torch.cdist(points, centres).argmin(2), side**2)
            sizes = members.sum(2, keepdim=True)
            centres = (members @ points / sizes).where(sizes > 0, centres)
    return members.unflatten(2, small.shape[2:])
