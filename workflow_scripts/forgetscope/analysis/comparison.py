"""Two algorithms on the same sequences: which is better, and does that depend on the sequence?"""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from forgetscope.analysis import statistics
from forgetscope.analysis.hardness import by_seed
from forgetscope.config.sets import FEWEST_SEQUENCES
from forgetscope.properties.books import Books
from forgetscope.properties.relabelling import null_of
from forgetscope.properties.scores import Scorebook

BANDS = ("all", "easy", "hard")
COLUMNS = [
    *("setting", "first", "second", "n"),
    *(f"{kind}_{band}" for band in BANDS for kind in ("difference", "margin")),
    *("r", "p_relabel", "ranking"),
]


def comparison_table(measures: pd.DataFrame, books: Books) -> pd.DataFrame:
    """On the `random` sequences and the seeds that both have."""
    rows = []
    runs = measures[measures["set"] == "random"]
    for setting, own in runs.groupby("setting", sort=False):
        book = books.datasets[own["dataset"].iloc[0]]
        cells = own.groupby("algorithm", sort=False)
        errors = {name: by_seed(cell, "final_error") for name, cell in cells}
        for first, second in itertools.combinations(errors, 2):
            gaps = (errors[first] - errors[second]).dropna(how="all").dropna(axis=1)
            if len(gaps) >= FEWEST_SEQUENCES:
                pair = {"setting": setting, "first": first, "second": second}
                rows.append(pair | _compare(gaps, book))
    return pd.DataFrame(rows, columns=COLUMNS)


def _compare(gaps: pd.DataFrame, book: Scorebook) -> dict[str, Any]:
    # Easy and hard by a property: by the errors themselves, noise would make rankings reverse.
    scores, values = book["total_complexity"], gaps.to_numpy()
    complexity = scores.values(gaps.index)
    order, third = np.argsort(complexity, kind="stable"), len(gaps) // 3
    row: dict[str, Any] = {"n": len(gaps)}
    signs = {}
    for band, chosen in zip(BANDS, (order, order[:third], order[-third:]), strict=True):
        mean, margin = statistics.mean_and_margin(values[chosen])
        row |= {f"difference_{band}": mean, f"margin_{band}": margin}
        signs[band] = np.sign(mean) * (abs(mean) > margin)
    row["ranking"] = {1: "holds", -1: "reverses", 0: "unclear"}[signs["easy"] * signs["hard"]]
    if "r" in (trend := statistics.correlate(complexity, values.mean(axis=1))):
        null = statistics.standardised(null_of(scores, gaps.index)[1])
        row["r"] = r = float(trend["r"])
        row["p_relabel"] = statistics.p_relabel(r, null, values.mean(axis=1))
    return row
