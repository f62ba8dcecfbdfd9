"""The tables of the atlas's claims, and of its easy and hard orders."""

import textwrap
from collections.abc import Iterator
from typing import Any

import pandas as pd

from forgetscope.analysis.hardness import CELL
from forgetscope.analysis.statistics.claims import is_clear
from forgetscope.config.claims import CLAIMS
from forgetscope.config.methods import default_title
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import matching
from forgetscope.report.labels import percent, with_margin
from forgetscope.report.verdicts import KEY, verdict_tables
from forgetscope.reproduction.atlas.benchmarks import OF_CLAIMS

ABOUT_CELLS = """\
## The class-incremental gaps, cell by cell

Clear gaps are bold, and a cell that is left out has none.
"""
ABOUT_ORDERS = """\
## Easy and hard orders

Easy, Median and Hard give the designing method's accuracy on each order, less that on random ones.
The two rules need no runs: they are the claims' orders on which it did best and worst, on average
over the draws. That choice among 24 flatters them.

The other columns give each other method's accuracy on the easy order, less that on the hard one.
Every task counts alike, so a null control can move a little where the test classes differ in size.
"""
ABOUT_ACCURACIES = """\
## The methods' accuracies

These are in percent, on random orders. A † marks a tuned choice at the edge of its grid.
"""


def claim_tables(atlas: StudyFolder) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each table with its caption."""
    for place, (title, (header, *rows)) in enumerate(verdict_tables(atlas).items()):
        key = f"\n{textwrap.fill(KEY, 100)}\n" * (place == 0)
        yield f"## {title}\n{key}", pd.DataFrame(rows, columns=header)
    yield ABOUT_CELLS, _class_gaps(atlas.table("claims_by_cell"))
    yield ABOUT_ORDERS, _gains(atlas)
    yield ABOUT_ACCURACIES, _accuracies(atlas)


def _class_gaps(by_cell: pd.DataFrame) -> pd.DataFrame:
    """Return each method's gap on each dataset, for the claims that move it most under `class`."""
    cells = matching(by_cell.assign(clear=is_clear(by_cell)), scenario="class", control=False)
    rows = []
    for claim in ("complexity", "confusion", "similar_regrouped"):
        for dataset, methods in matching(cells, claim=claim).groupby("dataset"):
            row = {"Claim": CLAIMS[claim].title, "Dataset": dataset}
            for algorithm, gap, clear in methods[["algorithm", "gap", "clear"]].to_numpy():
                row[default_title(algorithm)] = f"**{percent(gap)}**" if clear else percent(gap)
            rows.append(row)
    return pd.DataFrame(rows)


def designers(design: pd.DataFrame) -> pd.DataFrame:
    return matching(design, designed_by="")


def _gains(atlas: StudyFolder) -> pd.DataFrame:
    """Return the designer's gain on each order, and each other method's gap between two."""
    rows, by_cell = [], atlas.table("claims_by_cell")
    for setting, designs in atlas.table("design").groupby("setting", sort=False):
        row = {"Benchmark": f"[{setting}](orders/{setting}.json)"}
        for order in designers(designs).to_dict("records"):
            margin = order["change"] - order["change_low"]
            row[order["label"].capitalize()] = with_margin(-order["change"], margin)
        row |= _best_rules(by_cell.merge(designers(designs)[CELL].drop_duplicates()))
        for algorithm, orders in designs[designs["designed_by"] != ""].groupby(
            "algorithm", sort=False
        ):
            change = orders.set_index("label")["change"]
            row[default_title(str(algorithm))] = percent(change["hard"] - change["easy"])
        rows.append(row)
    return pd.DataFrame(rows).fillna("")


def _best_rules(cell: pd.DataFrame) -> dict[str, str]:
    """Return the gain of the claims' easiest orders over random ones, and that of their hardest."""
    arms: Any = cell.set_index("claim")[["easier", "harder"]].stack()

    def rule(claim: str, end: str) -> str:
        return f"{percent(arms[claim, end])} ({'against ' * (end == 'harder')}`{claim}`)"

    return {"Easiest rule": rule(*arms.idxmax()), "Hardest rule": rule(*arms.idxmin())}


def _accuracies(atlas: StudyFolder) -> pd.DataFrame:
    chosen = matching(atlas.table("tuning"), chosen=True)
    chosen = chosen[chosen["study"].isin(OF_CLAIMS)]
    at_an_edge = set(map(tuple, chosen[CELL][chosen["edge"] != ""].to_numpy()))
    errors = matching(atlas.table("leaderboard"), set="random").set_index(CELL)
    rows: dict[str, dict[str, str]] = {}
    for setting, algorithm in atlas.table("design")[CELL].drop_duplicates().to_numpy():
        cell = errors.loc[setting, algorithm]
        text = percent(1 - cell[cell["ranked_by"]]) + "†" * ((setting, algorithm) in at_an_edge)
        rows.setdefault(setting, {"Benchmark": setting})[default_title(algorithm)] = text
    return pd.DataFrame(rows.values()).fillna("")
