"""Runs that are not balanced over sequences and seeds, in seeded simulations."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from forgetscope.analysis.anova import Anova
from forgetscope.analysis.differences import difference_table
from forgetscope.analysis.uneven import Uneven, anova_of

N, STUDIES = 15, 1500
SOME = np.random.default_rng(1).random((N, 4)) < 0.6
PATTERNS = {
    "one run missing": np.arange(N * 3).reshape(N, 3) > 0,
    "many missing": SOME | np.eye(4, dtype=bool)[np.arange(N) % 4],
    "no seed shared": np.repeat(np.eye(N, dtype=bool), 1 + np.arange(N) % 3, axis=1),
    "one run repeated": np.column_stack([np.eye(N, dtype=bool), np.arange(N) == 0]),
}


def simulated(ran, of_sequences=1.0, of_seeds=0.7):
    rng = np.random.default_rng(0)
    for _ in range(STUDIES):
        effects = of_sequences * rng.normal(size=(N, 1)) + of_seeds * rng.normal(size=ran.shape[1])
        yield anova_of(np.where(ran, effects + rng.normal(size=ran.shape), np.nan))


@pytest.mark.parametrize("pattern", PATTERNS)
def test_intervals_cover_and_the_variances_are_the_true_ones(pattern):
    anovas = list(simulated(PATTERNS[pattern]))
    assert 0.925 < np.mean([abs(own.mean) <= own.estimate.margin for own in anovas]) < 0.975
    assert np.mean([own.seed_variance for own in anovas]) == pytest.approx(1.49, rel=0.08)
    if pattern != "one run repeated":  # where the estimate is often cut off at 0
        assert np.mean([own.sequence_variance for own in anovas]) == pytest.approx(1, rel=0.08)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_sequences_that_are_alike_are_told_apart_one_time_in_twenty(pattern):
    p = [own.p_of_sequences for own in simulated(PATTERNS[pattern], of_sequences=0)]
    assert 0.03 < np.mean(np.less(p, 0.05)) < 0.07


def test_with_nothing_missing_it_is_the_usual_analysis():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(8, 3)) + 2 * rng.normal(size=(8, 1)) + 2 * rng.normal(size=3)
    ours, usual = Uneven(values, ()), Anova.of(values)
    for name in ("mean", "sequence_variance", "seed_variance", "p_of_sequences"):
        assert getattr(ours, name) == pytest.approx(getattr(usual, name)), name
    assert ours.estimate.error == pytest.approx(usual.estimate.error)


def test_every_sequence_counts_alike():
    assert anova_of(np.array([[1, 1, 1], [4, np.nan, np.nan]])).mean == 2.5


def compared(first, second):
    """Of runs by sequence and seed."""
    runs = pd.DataFrame(
        [
            (name, *key, error)
            for name, own in (("a", first), ("b", second))
            for key, error in own.items()
        ],
        columns=["algorithm", "sequence", "seed", "final_error"],
    ).assign(setting="s", set="imported", ranked_by="final_error")
    return difference_table(runs, runs.drop_duplicates("algorithm")).iloc[0]


def test_imported_cells_are_paired_by_order_if_they_can_be_and_else_by_welch():
    a, b = [0.1, 0.3, 0.5, 0.2], [0.13, 0.32, 0.54, 0.22]
    first = {(f"t{n}", 1993 + n): error for n, error in enumerate(a)}
    paired = compared({(f"t{n}", 0): error for n, error in enumerate(b)}, first)
    assert (paired["first"], paired["n"], paired["chance"]) == ("b", 4, 1)
    assert paired["p"] == pytest.approx(stats.ttest_rel(a, b).pvalue)
    apart = compared(first, {(f"u{n}", 0): error for n, error in enumerate(b[:3])})
    assert (apart["n"], apart["better"], apart["chance"]) == (0, "", pytest.approx(8 / 12))
    assert apart["p"] == pytest.approx(stats.ttest_ind(a, b[:3], equal_var=False).pvalue)
    single = compared({("t", 0): 0.1}, {("t", 0): 0.2, ("t", 1): 0.2001, ("t", 2): 0.2})
    assert (single["difference"], single["better"]) == (pytest.approx(-0.1, abs=1e-3), "")
