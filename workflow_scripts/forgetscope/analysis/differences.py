"""Two methods on the same sequences and seeds: which is better, and what would settle it?"""

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from forgetscope.analysis.anova import Estimate
from forgetscope.analysis.hardness import by_seed, groups_of, paired
from forgetscope.analysis.statistics import SIGNIFICANCE, holm
from forgetscope.analysis.uneven import anova_of
from forgetscope.core.seeding import numpy_stream
from forgetscope.task2vec.distance import Floats
from forgetscope.tasks.task import names_in

USUAL_ORDERS, IMAGINED_PAPERS = 3, 10_000
COLUMNS = [
    *("setting", "set", "first", "second", "measure", "n", "seeds"),
    *("difference", "ci_low", "ci_high", "p", "p_adjusted", "better", "chance"),
    *("sequences_needed", "seeds_needed", "three_orders_wrong"),
]


def difference_table(runs: pd.DataFrame, leaderboard: pd.DataFrame) -> pd.DataFrame:
    """Of each pair, `first` has the lower error on the runs that both have."""
    cells, rows = dict(list(runs.groupby(["setting", "set", "algorithm"]))), []
    for (setting, set_name), rivals in leaderboard.groupby(["setting", "set"], sort=False):
        measure = rivals["ranked_by"].iloc[0]
        errors = {a: by_seed(cells[setting, set_name, a], measure) for a in rivals["algorithm"]}
        pairs = [
            _compared(errors, *pair, str(set_name)) for pair in itertools.combinations(errors, 2)
        ]
        adjusted = holm(np.array([row["p"] for row, _ in pairs]))
        for (row, gaps), p in zip(pairs, adjusted, strict=True):
            row |= {"setting": setting, "set": set_name, "measure": measure, "p_adjusted": p}
            row["better"] = row["first"] if p < SIGNIFICANCE else ""
            if not row["better"] and row["n"]:
                needed = _needed(gaps, str(set_name), SIGNIFICANCE / len(pairs))
                row["sequences_needed"], row["seeds_needed"] = needed
            rows.append(row)
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.astype({"sequences_needed": "Int64", "seeds_needed": "Int64"})


def _compared(
    errors: dict[str, pd.DataFrame], first: str, second: str, set_name: str
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Imported cells may share too few sequences. They are then compared unpaired, with `n` 0."""
    gaps, both = paired(errors[first], errors[second]), (errors[first], errors[second])
    row: dict[str, Any]
    if set_name == "imported" and len(gaps) < max(2, min(map(len, both)) / 2):
        estimate = Estimate.less(*(anova_of(own.to_numpy()).estimate for own in both))
        values = np.subtract.outer(*(own.stack().dropna().to_numpy() for own in both))
        row = {"n": 0, "seeds": 0}
    else:
        anova = anova_of(values := gaps.to_numpy(), groups_of(set_name, gaps.index))
        estimate, row = anova.estimate, {"n": anova.sequences, "seeds": anova.seeds}
        row["three_orders_wrong"] = three_orders_wrong(values)
    if estimate.mean > 0:
        first, second, values = second, first, -values
    difference = -abs(estimate.mean) or 0.0
    return row | {
        "first": first,
        "second": second,
        "difference": difference,
        "ci_low": difference - estimate.margin,
        "ci_high": difference + estimate.margin,
        "p": estimate.p,
        "chance": _share_below_zero(values),
    }, gaps


def _needed(gaps: pd.DataFrame, set_name: str, level: float) -> tuple[float, float]:
    anova = anova_of(gaps.to_numpy(), groups_of(set_name, gaps.index))
    orders = anova.groups * math.factorial(len(names_in(gaps.index[0])))
    return anova.needed(level, orders if set_name == "permuted" else math.inf)


def three_orders_wrong(gaps: Floats) -> float:
    """How often three of these sequences, with a random seed each, rank otherwise than all do."""
    if len(gaps) <= USUAL_ORDERS or not (mean := np.nanmean(gaps, axis=1).mean()):
        return math.nan
    stream, seeds = numpy_stream("three orders"), np.isfinite(gaps).sum(axis=1)
    packed = np.take_along_axis(gaps, np.isnan(gaps).argsort(axis=1, stable=True), axis=1)
    rows = stream.integers(len(gaps), size=(IMAGINED_PAPERS, USUAL_ORDERS))
    rows = rows[np.diff(np.sort(rows)).all(axis=1)]
    means = packed[rows, stream.integers(seeds[rows])].mean(axis=1).round(12)
    return _share_below_zero(means * np.sign(mean))


def _share_below_zero(values: Floats) -> float:
    """A tie counts as half."""
    return float(np.nanmean(1 - np.sign(values)) / 2)
