"""Verdicts on pairs of methods, and the advice that follows from them, in seeded simulations."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from forgetscope.analysis.statistics.differences import difference_table, three_orders_wrong
from forgetscope.analysis.statistics.estimates import Estimate
from forgetscope.analysis.statistics.inference import holm
from forgetscope.analysis.statistics.sampling import FoldTotals, measured
from forgetscope.training.records import TEST_FOLDS
from support.helpers import record


def pairs_of(runs, set_name="imported", seeding="shared", test_examples=math.nan, folds=None):
    """`runs` gives each method's errors, as a table of sequences by seeds or by those keys."""
    rows = [
        (name, f"t{sequence}", seed, error)
        for name, errors in runs.items()
        for (sequence, seed), error in (
            errors.items() if isinstance(errors, dict) else np.ndenumerate(errors)
        )
    ]
    table = pd.DataFrame(rows, columns=["algorithm", "sequence", "seed", "final_error"]).assign(
        setting="s",
        set=set_name,
        ranked_by="final_error",
        seeding=seeding,
        test_examples=test_examples,
    )
    return difference_table(table, table.drop_duplicates("algorithm"), folds or {})


def test_imported_cells_are_paired_by_order_if_they_can_be_and_else_by_their_means():
    a, b = [0.1, 0.3, 0.5, 0.2], [0.13, 0.32, 0.54, 0.22]
    first = {(n, 1993 + n): error for n, error in enumerate(a)}
    paired = pairs_of({"a": np.array(b)[:, None], "b": first}).iloc[0]
    assert (paired["first"], paired["n"], paired["chance"]) == ("b", 4, 1)
    assert paired["p"] == pytest.approx(stats.ttest_rel(a, b).pvalue)
    apart = pairs_of({"a": first, "b": {(9 + n, 0): error for n, error in enumerate(b)}}).iloc[0]
    assert (apart["n"], apart["better"], apart["chance"]) == (0, "", pytest.approx(10 / 16))
    margins = (stats.t.ppf(0.975, 3) * stats.sem(errors) for errors in (a, b))
    assert apart["ci_high"] - apart["difference"] == pytest.approx(math.hypot(*margins))
    single = pairs_of({"a": np.array([[0.1]]), "b": np.array([[0.2, 0.2001, 0.2]])}).iloc[0]
    assert (single["difference"], single["better"]) == (pytest.approx(-0.1, abs=1e-3), "")


@pytest.mark.parametrize(
    ("gap", "examples", "better"),
    [(0.001, math.nan, ""), (0.05, math.nan, "a"), (0.05, 200, ""), (0.001, 10**7, "a")],
)
def test_imported_constants_differ_clearly_only_beyond_their_test_sets_margin(
    gap, examples, better
):
    runs = {"a": np.full((9, 1), 0.2), "b": np.full((9, 1), 0.2 + gap)}
    assert pairs_of(runs, test_examples=examples)["better"][0] == better


def test_folds_measure_the_test_sets_margin_and_shared_mistakes_cancel():
    rng, size, margins, gaps = np.random.default_rng(0), 1000, [], []
    for _ in range(1000):  # two equally good methods, which disagree on 4% of the examples
        wrong = (rng.random(size) < 0.3) | (rng.random((2, size)) < 0.03)
        first, second = wrong.reshape(2, TEST_FOLDS, -1).sum(axis=2) / size
        margins.append(Estimate(0, (measured(first, second),)).margin)
        gaps.append(first.sum() - second.sum())
    assert 0.93 < np.mean(np.abs(gaps) <= margins) < 0.97
    runs = {"a": np.full((9, 1), 0.3), "b": np.full((9, 1), 0.33)}
    folds = {("s", "a", "random"): first, ("s", "b", "random"): second}
    known, unknown = (
        pairs_of(runs, "random", "fresh", size, given).iloc[0] for given in (folds, {})
    )
    assert (known["better"], unknown["better"]) == ("a", "")
    assert known["test_margin"] == pytest.approx(margins[-1])


def test_folds_count_only_if_every_job_of_a_set_has_them():
    totals, runs = FoldTotals(), {"0v1": [[0.1]], "2v3": [[0.3]]}
    for algorithm, folds in [("a", 0.02), ("a", 0.04), ("b", 0.02), ("b", None)]:
        by_fold = {"last": [folds] * TEST_FOLDS} if folds else {}
        totals.add(record(runs, algorithm=algorithm, by_fold=by_fold))
    [(group, means)] = totals.means("last").items()
    assert (group, means.sum()) == (("a", "a", "random"), pytest.approx(0.3))


def test_holms_adjustment():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.9])), [0.09, 0.04, 0.09, 0.9])


def test_two_shared_seeds_still_set_far_apart_methods_apart():
    rng = np.random.default_rng(0)
    runs = {f"m{n}": rng.normal(0.1 + 0.07 * n, 0.01, (20, 2)) for n in range(8)}
    assert (pairs_of(runs)["better"] != "").all()


@pytest.mark.slow
@pytest.mark.parametrize("of_seeds", [[0.02] * 4, [0.05, 0.05, 0, 0]])
def test_equal_methods_with_two_shared_seeds_seldom_show_a_clear_difference(of_seeds):
    rng, wins = np.random.default_rng(0), 0
    for _ in range(100):
        runs = {
            f"m{n}": rng.normal(rng.normal(0.3, sd, 2), 0.01, (3, 2))
            for n, sd in enumerate(of_seeds)
        }
        wins += any(pairs_of(runs, test_examples=10**9)["better"])
    assert wins <= 8


def followed(gap, count):
    """Yield each study's verdict, and the verdict of the new study that it advises, if any."""
    rng = np.random.default_rng(0)

    def study(n):
        runs = {"a": rng.normal(0.3, 0.02, (n, 1)), "b": rng.normal(0.3 + gap, 0.02, (n, 1))}
        return pairs_of(runs, "random", "fresh", 10**9).iloc[0]

    for first in map(study, [12] * count):
        is_advised = pd.notna(first["sequences_needed"])
        yield first, study(first["sequences_needed"]) if is_advised else None


@pytest.mark.slow
def test_the_advice_gives_few_equal_pairs_a_second_chance_and_mostly_settles_a_real_gap():
    assert sum(second is not None for _, second in followed(0, 200)) <= 30
    seconds = [second["better"] for _, second in followed(0.014, 200) if second is not None]
    assert len(seconds) > 25
    assert seconds.count("a") > 0.7 * len(seconds)


def test_three_orders_mislead_as_often_as_the_normal_curve_says():
    rng = np.random.default_rng(0)
    gaps = rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 3))
    gaps += 0.5 - gaps.mean()
    expected = stats.norm.cdf(-0.5 / np.sqrt(2 / 3))
    assert (
        three_orders_wrong(gaps) == three_orders_wrong(-gaps) == pytest.approx(expected, abs=0.015)
    )
