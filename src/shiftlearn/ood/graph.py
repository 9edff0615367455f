"""A nearest-neighbour graph, and diffusion over it. Time grows linearly with the points."""

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.ood.foreignness import nearest

MOST_ANCHORS = 12_000


class Graph:
    """Joins each unit vector to its `k` nearest among evenly spaced anchors, both ways."""

    def __init__(self, points: Tensor, k: int) -> None:
        stride = -(-len(points) // MOST_ANCHORS)
        found = nearest(points, points[::stride], k + 1)[1] * stride
        # An anchor finds itself first, and any other point drops its farthest instead.
        is_anchor = torch.arange(len(points), device=points.device)[:, None] % stride == 0
        self.neighbours = found[:, 1:].where(is_anchor, found[:, :-1])
        self.degree = self._sum(torch.ones_like(points[:, :1])).clamp(min=1)

    def _sum(self, values: Tensor) -> Tensor:
        """Each point's sum over its edges."""
        total = torch.zeros_like(values)
        for column in self.neighbours.T.contiguous():
            total.add_(values.index_select(0, column)).index_add_(0, column, values)
        return total

    def smooth(self, values: Tensor, reach: float, steps: int) -> Tensor:
        """F <- reach D^-1 W F + (1 - reach) values: a weighted mean of the values nearby."""
        smoothed = values
        for _ in range(steps):
            smoothed = values.lerp(self._sum(smoothed) / self.degree, reach)
        return smoothed

    def spread(self, labels: Tensor, reach: float, steps: int) -> Tensor:
        """Label spreading (Zhou et al. 2004), with each row that it reaches scaled to sum to 1."""
        return F.normalize(self.smooth(labels / self.degree.sqrt(), reach, steps), p=1, eps=1e-30)
