"""Two algorithms on the same sequences: which is better, and does that depend on the sequence?"""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from forgetscope.analysis import statistics
from forgetscope.analysis.hardness import ROUNDING, by_seed, groups_of, is_described, paired
from forgetscope.analysis.uneven import anova_of
from forgetscope.config.sets import FEWEST_SEQUENCES, SAMPLED
from forgetscope.properties.books import Books
from forgetscope.properties.relabelling import null_of
from forgetscope.properties.scores import Scorebook
from forgetscope.tasks.task import lengths

BANDS = ("all", "easy", "hard")
COLUMNS = [
    *("setting", "first", "second", "n"),
    *(f"{kind}_{band}" for band in BANDS for kind in ("difference", "margin")),
    *("r", "p_relabel", "ranking", "set"),
]


def comparison_table(measures: pd.DataFrame, books: Books) -> pd.DataFrame:
    """Each pair on the first set of which both have enough sequences."""
    rows = []
    for setting, own in measures[is_described(measures)].groupby("setting", sort=False):
        book = books.datasets[own["dataset"].iloc[0]]
        runs = own.groupby(["algorithm", "set"])
        errors = {key: by_seed(cell, "final_error") for key, cell in runs}
        for first, second in itertools.combinations(own["algorithm"].unique(), 2):
            for name in (s for s in SAMPLED if {(first, s), (second, s)} <= set(errors)):
                gaps = paired(errors[first, name], errors[second, name])
                if len(gaps) >= FEWEST_SEQUENCES and lengths(gaps.index.to_series()).nunique() == 1:
                    pair = {"setting": setting, "first": first, "second": second, "set": name}
                    rows.append(pair | _compare(gaps, groups_of(name, gaps.index), book))
                    break
    return pd.DataFrame(rows, columns=COLUMNS)


def _compare(gaps: pd.DataFrame, groups: list[str], book: Scorebook) -> dict[str, Any]:
    # Easy and hard by a property: by the errors themselves, noise would make rankings reverse.
    scores, values = book["total_complexity"], gaps.to_numpy()
    complexity = scores.values(gaps.index)
    order, third = np.argsort(complexity, kind="stable"), len(gaps) // 3
    bands = {"all": order}
    if statistics.standardised(complexity).any():
        bands |= {"easy": order[:third], "hard": order[-third:]}
    row: dict[str, Any] = {"n": len(gaps)}
    signs = {}
    for band, chosen in bands.items():
        own = anova_of(values[chosen], [groups[place] for place in chosen]).estimate
        row |= {f"difference_{band}": own.mean, f"margin_{band}": own.margin}
        signs[band] = np.sign(own.mean) * (abs(own.mean) > own.margin)
    # If all gaps are alike, a third of one sequence is as sure as the whole.
    if np.nanmax(values) - np.nanmin(values) < ROUNDING:
        signs = {"all": signs["all"]}
    easy, hard = (signs.get(band, signs["all"]) for band in ("easy", "hard"))
    row["ranking"] = {1: "holds", -1: "reverses", 0: "unclear"}[easy * hard]
    x, y = (statistics.centred(own, groups) for own in (complexity, np.nanmean(values, axis=1)))
    if "r" in (trend := statistics.correlate(x, y, len(set(groups)))):
        row["r"], (_, null) = trend["r"], null_of(scores, gaps.index)
        row["p_relabel"] = float(statistics.p_relabel(row["r"], null, y, groups))
    return row
