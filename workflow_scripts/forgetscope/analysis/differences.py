"""Two methods on the same sequences and seeds: which is better, and what would settle it?"""

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from forgetscope.analysis.anova import Anova
from forgetscope.analysis.hardness import by_seed, groups_of, paired
from forgetscope.analysis.statistics import SIGNIFICANCE, holm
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
        gaps: dict[tuple[str, str], pd.DataFrame] = {}
        for pair in itertools.combinations(errors, 2):
            own = paired(errors[pair[0]], errors[pair[1]])
            gaps |= {pair[::-1]: -own} if own.to_numpy().mean() > 0 else {pair: own}
        anovas = [Anova.of(g.to_numpy(), groups_of(str(set_name), g.index)) for g in gaps.values()]
        adjusted = holm(np.array([anova.p for anova in anovas]))
        for (pair, own), anova, p in zip(gaps.items(), anovas, adjusted, strict=True):
            row = {"setting": setting, "set": set_name, "measure": measure, "p_adjusted": p}
            row |= {"first": pair[0], "second": pair[1], "better": ""}
            if p < SIGNIFICANCE:
                row["better"] = pair[0]
            else:
                orders = anova.groups * math.factorial(len(names_in(own.index[0])))
                most = orders if set_name == "permuted" else math.inf
                needed = anova.needed(SIGNIFICANCE / len(gaps), most)
                row["sequences_needed"], row["seeds_needed"] = needed
            rows.append(row | _described(own.to_numpy(), anova))
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.astype({"sequences_needed": "Int64", "seeds_needed": "Int64"})


def _described(gaps: Floats, anova: Anova) -> dict[str, Any]:
    return {
        "n": anova.sequences,
        "seeds": anova.seeds,
        "difference": anova.mean,
        "ci_low": anova.mean - anova.margin,
        "ci_high": anova.mean + anova.margin,
        "p": anova.p,
        "chance": _share_below_zero(gaps),
        "three_orders_wrong": three_orders_wrong(gaps),
    }


def three_orders_wrong(gaps: Floats) -> float:
    """How often three of these sequences, with a random seed each, rank otherwise than all do."""
    sequences, seeds = gaps.shape
    if sequences <= USUAL_ORDERS or not gaps.mean():
        return math.nan
    stream = numpy_stream("three orders")
    rows = stream.integers(sequences, size=(IMAGINED_PAPERS, USUAL_ORDERS))
    rows = rows[np.diff(np.sort(rows)).all(axis=1)]
    means = gaps[rows, stream.integers(seeds, size=rows.shape)].mean(axis=1).round(12)
    return _share_below_zero(means * np.sign(gaps.mean()))


def _share_below_zero(values: Floats) -> float:
    """A tie counts as half."""
    return float((1 - np.sign(values)).mean() / 2)
