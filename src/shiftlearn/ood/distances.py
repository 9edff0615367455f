"""The distances between two sets of features that MixMOOD ranks candidate pools by.

Calderon-Ramirez et al., "MixMOOD: A Systematic Approach to Class Distribution Mismatch in
Semi-Supervised Learning Using Deep Dataset Dissimilarity Measures", 2020.
Departure: pool values outside the labelled images' range fall into the end bins instead of being
dropped, which would hide the most foreign ones.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.stats import wilcoxon
from torch import Tensor

from shiftlearn import seeds

SUBSET, REPEATS, BINS = 80, 30, 15


class Distance(NamedTuple):
    value: float
    """mean |d(L, U) - d(L, L')| over random subsets."""
    p_value: float
    """Wilcoxon's, for d(L, U) against d(L, L'). The subsets overlap, so it is only a guide."""


def measures(a: Tensor, b: Tensor) -> dict[str, Tensor]:
    """Mean distances to the nearest neighbour, and sums over features of histogram distances."""
    low, span = a.amin(0), (a.amax(0) - a.amin(0)).clamp(min=1e-12)
    bins = (((x - low) / span * BINS).long().clamp(0, BINS - 1) for x in (a, b))
    p, q = (F.one_hot(positions, BINS).double().mean(0) for positions in bins)
    middle = (p + q) / 2
    divergence = (p.xlogy(p) + q.xlogy(q)).sum(1) / 2 - middle.xlogy(middle).sum(1)
    return {
        "l1": torch.cdist(a, b, p=1).amin(1).mean(),
        "l2": torch.cdist(a, b).amin(1).mean(),
        "jensen_shannon": divergence.clamp(min=0).sqrt().sum(),
        "cosine": (1 - F.cosine_similarity(p, q)).sum(),
    }


def distances(labelled: Tensor, pool: Tensor) -> dict[str, Distance]:
    random, size = seeds.generator("audit", "distances"), min(SUBSET, len(labelled) // 2, len(pool))
    rounds = []
    for _ in range(REPEATS):
        first, second = labelled[random.choice(len(labelled), 2 * size, replace=False)].chunk(2)
        other = pool[random.choice(len(pool), size, replace=False)]
        across, within = measures(first, other), measures(first, second)
        rounds.append({name: float(across[name] - within[name]) for name in across})
    gaps = {name: np.array([gap[name] for gap in rounds]) for name in rounds[0]}
    return {
        name: Distance(float(abs(gap).mean()), float(wilcoxon(gap).pvalue) if gap.any() else 1.0)
        for name, gap in gaps.items()
    }
