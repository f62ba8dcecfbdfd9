"""Two algorithms on the same sequences: which is better, and does that depend on the sequence?"""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from forgetscope.analysis.books import Books
from forgetscope.analysis.hardness import by_seed
from forgetscope.analysis.statistics import (
    FEWEST_SEQUENCES,
    correlate,
    mean_and_margin,
    p_relabel,
    standardised,
)
from forgetscope.sequences.relabelling import relabelled_values
from forgetscope.sequences.scores import Scorebook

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
        errors = {
            name: by_seed(cell, "final_error")
            for name, cell in own.groupby("algorithm", sort=False)
        }
        for first, second in itertools.combinations(errors, 2):
            gaps = (errors[first] - errors[second]).dropna(how="all").dropna(axis=1)
            if len(gaps) >= FEWEST_SEQUENCES:
                rows.append(
                    {"setting": setting, "first": first, "second": second} | _compare(gaps, book)
                )
    return pd.DataFrame(rows, columns=COLUMNS)


def _compare(gaps: pd.DataFrame, book: Scorebook) -> dict[str, Any]:
    # Easy and hard by a property: by the errors themselves, noise would make rankings reverse.
    scores, rows, values = book["total_complexity"], book.rows(gaps.index), gaps.to_numpy()
    order, third = np.argsort(scores.of(rows), kind="stable"), len(gaps) // 3
    row: dict[str, Any] = {"n": len(gaps)}
    signs = {}
    for band, chosen in zip(BANDS, (order, order[:third], order[-third:]), strict=True):
        mean, margin = mean_and_margin(values[chosen])
        row |= {f"difference_{band}": mean, f"margin_{band}": margin}
        signs[band] = np.sign(mean) * (abs(mean) > margin)
    row["ranking"] = {1: "holds", -1: "reverses", 0: "unclear"}[signs["easy"] * signs["hard"]]
    if "r" in (trend := correlate(scores.of(rows), values.mean(axis=1))):
        null = standardised(relabelled_values(scores, rows)[1])
        row |= {
            "r": trend["r"],
            "p_relabel": p_relabel(float(trend["r"]), null, values.mean(axis=1)),
        }
    return row
