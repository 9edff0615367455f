"""How foreign each pool image is, and what share of the pool is foreign.

Features are unit vectors. Time grows linearly with the pool, since every image is compared with
a bounded number of others.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shiftlearn import seeds

MOST_COMPARED = 4000
NEAREST = 3
NEIGHBOURS = 10
FOLDS = 10


def subset(count: int, most: int, name: str) -> Tensor:
    return torch.from_numpy(seeds.generator("audit", name).permutation(count)[:most])


def nearest(queries: Tensor, bank: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Each query's `k` highest cosine similarities in the bank, and their positions."""
    rows = max(1, 2**24 // len(bank))
    parts = [(part @ bank.T).topk(min(k, len(bank))) for part in queries.split(rows)]
    return torch.cat([part.values for part in parts]), torch.cat([part.indices for part in parts])


def foreignness(labelled: Tensor, pool: Tensor) -> tuple[Tensor, Tensor]:
    """The scores of the pool, and of labelled images that were held out and treated as pool images.

    The score is the cosine distance to the nearest labelled images, averaged over an image and its
    neighbours in the pool. Foreign images come in groups, so the neighbours cancel much noise.
    """
    labelled = labelled[subset(len(labelled), MOST_COMPARED, "labelled")]
    anchors = subset(len(pool), MOST_COMPARED, "pool")
    k = min(NEIGHBOURS, len(anchors) // 5)
    # A pool image that is an anchor finds itself first, and others drop their farthest instead.
    around = nearest(pool, pool[anchors], k + 1)[1]
    is_anchor = torch.zeros(len(pool), dtype=torch.bool).index_fill(0, anchors, True)
    around = around[:, 1:].where(is_anchor[:, None], around[:, :-1])

    def distance(images: Tensor, bank: Tensor) -> Tensor:
        return 1 - nearest(images, bank, NEAREST)[0].mean(1)

    def smoothed(own: Tensor, of_anchors: Tensor, neighbours: Tensor) -> Tensor:
        return (own + of_anchors[neighbours].mean(1)) / 2 if k else own

    folds = min(FOLDS, len(labelled))
    fold, scores, held_out = torch.arange(len(labelled)) % folds, torch.zeros(len(pool)), []
    for held in (fold == f for f in range(folds)):
        own = distance(pool, labelled[~held])
        scores += smoothed(own, own[anchors], around) / folds
        neighbours = nearest(labelled[held], pool[anchors], k)[1]
        held_out.append(
            smoothed(distance(labelled[held], labelled[~held]), own[anchors], neighbours)
        )
    return scores, torch.cat(held_out)


class Share(NamedTuple):
    estimate: float
    low: float
    high: float


def foreign_share(pool: np.ndarray, held_out: np.ndarray) -> Share:
    """The share of the pool that is foreign, with a 95% bootstrap interval.

    Below a score that few foreign images reach, the pool's share is (1 - foreign) times the
    held-out labelled images' share. That ratio is averaged over the middle quantiles of the
    latter. Foreign images that look like labelled ones are missed, so it errs low.
    """
    pool, random = np.sort(pool), seeds.generator("audit", "bootstrap")
    quantiles = np.linspace(0.4, 0.8, 9)

    def estimate(known: np.ndarray, resample: bool) -> float:
        below = pool.searchsorted(np.quantile(known, quantiles, method="weibull"), side="right")
        if resample:
            below = random.multinomial(
                len(pool), np.diff([0, *below, len(pool)]) / len(pool)
            ).cumsum()[:-1]
        return float(np.clip(1 - below.sum() / len(pool) / quantiles.sum(), 0, 1))

    draws = [estimate(random.choice(held_out, len(held_out)), True) for _ in range(500)]
    point, (low, high) = estimate(held_out, False), np.quantile(draws, [0.025, 0.975])
    return Share(point, min(point, float(low)), max(point, float(high)))
