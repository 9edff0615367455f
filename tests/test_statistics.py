import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from shiftlearn.studies.statistics import Score, estimate, holm, score
from shiftlearn.studies.tables import Table


def accuracy(correct, units=None):
    counts = np.stack([correct, np.ones_like(correct)], 1)[..., None]
    return score(counts, range(len(correct)) if units is None else units)


def simulate(random, splits, images, quirks, advantage=0.0):
    """The smallest Holm p-value of three methods against a baseline.

    Images differ in difficulty and splits in luck. Each method also has its own `quirks` on each
    image, which cancel over all possible images but not over one test set.
    """
    shared = random.normal(1.5, 1, images) + random.normal(0, 0.3, (splits, 1))
    skill = (
        shared + random.normal(0, quirks, (4, 1, images)) + random.normal(0, 0.1, (4, splits, 1))
    )
    skill[1] += advantage
    base, *others = (
        [accuracy(run) for run in runs] for runs in random.random(skill.shape) < expit(skill)
    )
    gains = [estimate([a.minus(b) for a, b in zip(own, base, strict=True)]) for own in others]
    return 3 * min(gain.p_value for gain in gains)  # Holm's first step, as tested below.


@pytest.mark.parametrize(("splits", "images", "quirks"), [(3, 200, 0), (6, 100, 2), (10, 60, 3)])
def test_equal_methods_are_called_different_at_most_5_percent_of_the_time(splits, images, quirks):
    random = np.random.default_rng(0)
    assert np.mean([simulate(random, splits, images, quirks) < 0.05 for _ in range(400)]) <= 0.05


@pytest.mark.parametrize("splits", [2, 3, 5])
def test_a_few_splits_that_agree_by_luck_are_not_taken_for_a_gain(splits):
    """The level holds far out, where Holm's method reads it."""
    random, false = np.random.default_rng(0), 0
    for _ in range(500):
        units = random.normal(0, (0.2 / splits / 30) ** 0.5, 30)
        values = random.normal(units.sum(), 1, splits)
        false += estimate([Score(v, dict(enumerate(units))) for v in values]).p_value < 0.01
    assert false <= 5


def test_the_p_value_is_the_level_at_which_the_interval_touches_zero():
    def shifted(by):
        return estimate([Score(v + by, {0: 0.1, 1: -0.2, 2: 0.1}) for v in (-1, 0, 0.5, 0.5)])

    assert shifted(shifted(0).margin).p_value == pytest.approx(0.05)
    assert shifted(0).p_value == pytest.approx(1)
    assert shifted(1e9).p_value == pytest.approx(1e-12)


def test_holm():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_a_real_gain_is_found():
    random = np.random.default_rng(0)
    assert np.mean([simulate(random, 6, 500, 0.5, 0.7) < 0.05 for _ in range(40)]) > 0.9


def test_without_test_set_error_it_is_students_t():
    values = [0.1, 0.4, 0.2, 0.5]
    found, expected = (
        estimate([Score(v, {0: 0, 1: 0}) for v in values]),
        stats.ttest_1samp(values, 0),
    )
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.mean + found.margin == pytest.approx(expected.confidence_interval().high)


def test_more_splits_do_not_shrink_the_test_sets_own_error():
    correct = np.arange(100) < 80
    expected = stats.t.ppf(0.975, 99) * stats.sem(correct)
    assert estimate([accuracy(correct)] * 50).margin == pytest.approx(expected)
    in_tens = estimate([accuracy(correct, np.arange(100) // 10)] * 50)
    assert in_tens.margin > 3 * expected, "ten patients say less than a hundred images"


def test_one_split_tells_nothing():
    assert estimate([accuracy(np.arange(100) < 80)]).p_value == 1


def test_names_stay_text_in_tables():
    table = Table(["a|b"], [[r"<b>\input{x} 5% ± &"]])
    assert table.markdown().splitlines()[::2] == [r"| a\|b |", r"| \<b\>\\input{x} 5% ± \& |"]
    assert r"$<$b$>$\textbackslash{}input\{x\} 5\% $\pm$ \& \\" in table.latex()
