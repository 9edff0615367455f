"""Means and paired differences, with the error of both the splits and the test set."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

LEVEL = 0.05
LEAST_EXPONENT = -12.0
"""That of the smallest p-value."""


class Score(NamedTuple):
    """One split's score, and how much each test unit (an image or a group) moves it."""

    value: float
    influence: dict[Hashable, float]

    def minus(self, other: "Score") -> "Score":
        units = self.influence.keys() | other.influence.keys()
        influence = {u: self.influence.get(u, 0) - other.influence.get(u, 0) for u in units}
        return Score(self.value - other.value, influence)


def score(counts: np.ndarray, units: Sequence[Hashable]) -> Score:
    """The mean over classes of sum(hits) / sum(chances), with each unit's jackknife influence.

    `counts` is (images, 2, classes): the intersection and union for mIoU. Accuracy is the case of
    one class, with a right answer out of one.
    """
    names, unit = np.unique(np.array(units), return_inverse=True)
    sums = np.zeros((len(names), *counts.shape[1:]))
    np.add.at(sums, unit, counts)

    def ratio(totals: np.ndarray) -> np.ndarray:
        hits, chances = np.moveaxis(totals, -2, 0)
        return (hits / np.maximum(chances, 1)).sum(-1) / np.maximum((chances > 0).sum(-1), 1)

    without = ratio(sums.sum(0) - sums)
    influence = (without.mean() - without) * np.sqrt(1 - 1 / len(names))
    return Score(
        float(ratio(sums.sum(0))), dict(zip(names.tolist(), influence.tolist(), strict=True))
    )


class Estimate(NamedTuple):
    mean: float
    margin: float
    """Half the 95% interval's width. NaN with one split or one test unit."""
    p_value: float
    """Against a mean of 0."""
    effect: float
    """Cohen's d: the mean over the deviation between splits."""
    splits: int


def estimate(scores: Sequence[Score]) -> Estimate:
    """Student's t, on the variance between splits and the test set's jackknife variance.

    The splits share test images, so more splits shrink only the first part. Each part has its own
    quantile (Banerjee 1961), since Satterthwaite's pooled one finds false gains when a few splits
    agree by luck. Noise that is particular to one run and image is in both parts, which errs
    towards "cannot tell".
    """
    values, shared = np.array([s.value for s in scores]), defaultdict[Hashable, float](float)
    for one in scores:
        for unit, influence in one.influence.items():
            shared[unit] += influence / len(scores)
    mean, count = float(values.mean()), len(values)
    if count < 2 or len(shared) < 2:
        return Estimate(mean, np.nan, 1.0, np.nan, count)
    parts = np.array([values.var(ddof=1) / count, np.square(list(shared.values())).sum()])
    if parts.sum() < 1e-24:  # Nothing varied, which shows no more than a sign test does.
        return Estimate(mean, 0.0, 0.5 ** (count - 1) if mean else 1.0, np.nan, count)

    def margin(level: float) -> float:
        return np.sqrt(parts @ stats.t.isf(level / 2, [count - 1, len(shared) - 1]) ** 2)

    reach = np.clip(abs(mean), margin(1), margin(10**LEAST_EXPONENT))
    exponent = optimize.brentq(lambda x: margin(10**x) - reach, LEAST_EXPONENT, 0)
    deviation = values.std(ddof=1)
    effect = float(mean / deviation) if deviation > 1e-12 else np.nan
    return Estimate(mean, float(margin(LEVEL)), 10**exponent, effect, count)


def holm(p_values: Sequence[float]) -> list[float]:
    from statsmodels.stats.multitest import multipletests  # Slow to import.

    return multipletests(p_values, method="holm")[1].tolist() if p_values else []
