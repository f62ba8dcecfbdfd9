"""Seeded simulations of the intervals, and of the advice that follows from them."""

import numpy as np
import pytest
from scipy import stats

from forgetscope.analysis.anova import Anova
from forgetscope.analysis.differences import three_orders_wrong
from forgetscope.analysis.hardness import by_seed
from forgetscope.analysis.statistics import holm
from forgetscope.core.tables import matching, read_table
from support.helpers import ROOT

REPLICATES = 4000


def studies(n, k, of_sequences, of_seeds, count=REPLICATES):
    """The rest has a standard deviation of 1, and the true mean is 0."""
    rng = np.random.default_rng(0)
    return (
        of_sequences * rng.normal(size=(count, n, 1))
        + of_seeds * rng.normal(size=(count, 1, k))
        + rng.normal(size=(count, n, k))
    )


def coverage(tables, truth=0.0, groups=()):
    anovas = (Anova.of(table, groups) for table in tables)
    return np.mean([abs(own.mean - truth) <= own.estimate.margin for own in anovas])


@pytest.mark.parametrize(("n", "k"), [(10, 3), (30, 3), (120, 3), (30, 10), (3, 10)])
@pytest.mark.parametrize(("of_sequences", "of_seeds"), [(0, 0), (3, 0), (0, 3), (1, 0.5), (1, 1)])
def test_the_interval_covers_93_to_97_percent(n, k, of_sequences, of_seeds):
    assert 0.93 <= coverage(studies(n, k, of_sequences, of_seeds)) <= 0.97


@pytest.mark.parametrize("algorithm", ["si", "vcl", "coreset_vcl"])
def test_so_it_does_on_real_runs_with_three_seeds(algorithm):
    measures = read_table(ROOT / "results/published/measures.csv")
    cell = matching(measures, setting="mnist-20", algorithm=algorithm, set="random")
    errors, rng = by_seed(cell, "final_error").to_numpy(), np.random.default_rng(0)
    drawn = (errors[rng.integers(120, size=30)][:, rng.integers(10, size=3)] for _ in range(4000))
    assert 0.93 <= coverage(drawn, errors.mean()) <= 0.97


def test_with_two_seeds_it_can_fall_to_90_percent():
    assert 0.89 <= coverage(studies(30, 2, 1, 0.7)) <= 0.93


def test_task_sets_are_taken_as_given():
    offsets = np.repeat([-9, 0, 9], 10)[:, None]
    assert 0.93 <= coverage(studies(30, 3, 1, 0.3) + offsets, groups=list(offsets[:, 0])) <= 0.97


@pytest.mark.parametrize("shape", [(12, 1), (1, 12)])
def test_with_one_seed_or_one_sequence_it_is_students_interval(shape):
    values = np.random.default_rng(0).normal(0.4, size=shape)
    anova, expected = Anova.of(values), stats.ttest_1samp(values.ravel(), 0)
    high = expected.confidence_interval().high
    assert (anova.estimate.p, anova.mean + anova.estimate.margin) == pytest.approx(
        (expected.pvalue, high)
    )


def test_a_constant_is_sure_and_one_run_is_not():
    constant, single = Anova.of(np.full((4, 3), 0.1)), Anova.of(np.full((1, 1), 0.1))
    assert (
        constant.estimate.margin,
        constant.estimate.p,
        Anova.of(np.zeros((4, 3))).estimate.p,
    ) == (0, 0, 1)
    assert np.isnan([single.estimate.margin, single.estimate.p]).all()


def test_seeds_alone_set_sequences_apart_one_time_in_twenty():
    found = [Anova.of(table).p_of_sequences < 0.05 for table in studies(24, 3, 0, 1)]
    assert 0.04 <= np.mean(found) <= 0.06


def test_holms_adjustment():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.9])), [0.09, 0.04, 0.09, 0.9])


def test_five_equal_methods_seldom_show_any_clear_difference():
    def finds_one(methods):
        gaps = (a - b for place, a in enumerate(methods) for b in methods[:place])
        return holm(np.array([Anova.of(own).estimate.p for own in gaps])).min() < 0.05

    found = list(map(finds_one, studies(30, 3, 1, 0.15, 5000).reshape(-1, 5, 30, 3)))
    assert 0.01 < np.mean(found) < 0.07


@pytest.mark.parametrize("of_seeds", [0, 0.3])
def test_the_advised_size_settles_a_difference_four_times_in_five(of_seeds):
    known = Anova(0.3, 10, 3, 1, 1 + 3 * 1.0, 1 + 10 * of_seeds**2, 1)
    n, k = map(int, known.needed(0.05))
    assert (k > 10) == bool(of_seeds)  # more sequences are no cure for the seeds' own effect
    found = [Anova.of(table + 0.3).estimate.p < 0.05 for table in studies(n, k, 1, of_seeds, 1000)]
    assert 0.75 <= np.mean(found) <= 0.86
    assert np.isnan(known.needed(0.05, most=20)).all()


def test_three_orders_mislead_as_often_as_the_normal_curve_says():
    [gaps] = studies(3000, 3, 1, 0, 1)
    gaps += 0.5 - gaps.mean()
    expected = stats.norm.cdf(-0.5 / np.sqrt(2 / 3))
    assert (
        three_orders_wrong(gaps) == three_orders_wrong(-gaps) == pytest.approx(expected, abs=0.015)
    )
