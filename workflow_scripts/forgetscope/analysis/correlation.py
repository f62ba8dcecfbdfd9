"""Pearson's r between the properties of sequences and their errors."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from forgetscope.analysis.hardness import CELL
from forgetscope.sequences.description import KEY_COLUMNS
from forgetscope.task2vec.distance import Floats

SIGNIFICANCE = 0.05
FEWEST_SEQUENCES = 3
# A column that varies by less than this share of its size varies by rounding alone.
CONSTANT_WITHIN = 1e-9
MEASURES = ["final_error"]
COLUMNS = [*CELL, "set", "property", "measure", "n", "r", "p", "length", "note"]


class Correlation(NamedTuple):
    n: int
    r: float = math.nan
    p: float = math.nan
    note: str = ""  # why r is undefined


def correlate(values: ArrayLike, errors: ArrayLike) -> Correlation:
    x, y = np.asarray(values, dtype=float), np.asarray(errors, dtype=float)
    if len(x) < FEWEST_SEQUENCES:
        return Correlation(len(x), note=f"fewer than {FEWEST_SEQUENCES} sequences")
    for name, column in (("property", x), ("error", y)):
        if np.ptp(column) <= CONSTANT_WITHIN * np.abs(column).max():
            return Correlation(len(x), note=f"the {name} is constant")
    result = stats.pearsonr(x, y)
    return Correlation(len(x), float(result.statistic), float(result.pvalue))


def with_properties(hardness: pd.DataFrame, sequences: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """`sequences` holds each dataset's table."""
    described = pd.concat(table.assign(dataset=name) for name, table in sequences.items())
    return hardness.merge(described, on=["dataset", "set", "sequence"], validate="many_to_one")


def correlation_table(
    hardness: pd.DataFrame, sequences: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    points = with_properties(hardness, sequences)
    # The extremes were chosen by their complexity, so they are no sample of anything.
    points = points[points["set"] != "extremes"]
    # Only sequences of one length are compared, or r would measure length.
    groups = [*CELL, "set", "length"]
    rows = [
        dict(zip(groups, key, strict=True), property=name, measure=measure)
        | correlate(group[name], group[measure])._asdict()
        for key, group in points.groupby(groups, sort=False)
        for name in sequences[group["dataset"].iloc[0]].columns.drop(KEY_COLUMNS)
        for measure in MEASURES
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def regression_band(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """The least-squares line at each x, and the 95% confidence limits of that line."""
    centred = x - x.mean()
    fit = y.mean() + centred * (centred @ y) / (centred @ centred)
    freedom = len(x) - 2
    variance = np.square(y - fit).sum() / freedom * (1 / len(x) + centred**2 / (centred @ centred))
    margin = stats.t.ppf(1 - SIGNIFICANCE / 2, freedom) * np.sqrt(variance)
    return fit, fit - margin, fit + margin
