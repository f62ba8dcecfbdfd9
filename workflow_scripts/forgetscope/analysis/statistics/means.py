"""means.csv, from which the table for a paper is set: each method's measures in each column."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from forgetscope.analysis.hardness import CELL, by_seed, shares_seeds
from forgetscope.analysis.statistics.anova import Anova
from forgetscope.analysis.statistics.differences import difference_table
from forgetscope.analysis.statistics.leaderboard import is_bound, leaders, main_set
from forgetscope.analysis.statistics.sampling import CellAndSet, FoldTotals
from forgetscope.config.metrics import Scale
from forgetscope.config.study import TableLayout
from forgetscope.config.table import SHOWN, Shown
from forgetscope.core.tables import matching
from forgetscope.properties.task2vec.distance import Floats

COLUMNS = [
    *("setting", "key", "value", "method", "algorithm", "set", "measure", "mean", "spread"),
    *("spread_is", "leads", "upper_bound", "n", "runs", "diverged", *Scale._fields),
]


def means_table(
    runs: pd.DataFrame,
    leaderboard: pd.DataFrame,
    layout: TableLayout,
    folds: FoldTotals,
) -> pd.DataFrame:
    """Return the numbers as they are shown. A method that lacks the key is in every column."""
    places, rows = pd.DataFrame(layout.places, columns=[*CELL, "method", "value"]), []
    parts = {name: folds.means(name) for name in layout.measures}
    for setting, board in leaderboard.groupby("setting", sort=False):
        named = {"setting": setting, "set": main_set(board)}
        board, of_set = places.merge(matching(board, **named)), matching(runs, **named)
        for value in [value for value in board["value"].unique() if value] or [""]:
            rivals = board[board["value"].isin([value, ""])]
            for name in layout.measures:
                rows += [
                    row | {"key": layout.key * bool(value), "value": value, "measure": name}
                    for row in _column(of_set, rivals, SHOWN[name], layout.spread, parts[name])
                ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _column(
    runs: pd.DataFrame,
    rivals: pd.DataFrame,
    shown: Shown,
    spread: str,
    folds: Mapping[CellAndSet, Floats],
) -> Iterator[dict[str, Any]]:
    measure, scale = shown.column or rivals["ranked_by"].iloc[0], Scale.of_row(rivals.iloc[0])
    runs = runs.assign(shown=shown.sign * runs.get(measure, float("nan")))
    cells, estimates = dict(list(runs.groupby("algorithm"))), {}
    for name in rivals["algorithm"]:
        # A diverged run has no forgetting. If another lacks the measure, the mean is unknown.
        if len(cell := cells[name].dropna(subset="shown")) >= max(
            1, (~cells[name]["diverged"]).sum()
        ):
            anova = Anova.of(by_seed(cell, "shown"), cell["set"].iloc[0], shares_seeds(cell))
            estimates[name] = anova.estimate
    means = rivals["algorithm"].map({name: each.mean for name, each in estimates.items()})
    ranked = rivals.assign(mean=means, ranked_by="shown").dropna(subset="mean").sort_values("mean")
    leading = []
    if shown.kind != "cost":
        contest = runs.dropna(subset="shown"), ranked[~is_bound(ranked)], folds
        leading = leaders(ranked, difference_table(*contest))
    factor = 1 if shown.kind == "cost" else scale.factor
    for row in rivals.assign(mean=means).to_dict("records"):
        name, error = row["algorithm"], row["mean"]
        size = cells[name]["shown"].std() if name in estimates else error
        size = estimates[name].margin if spread == "interval" and name in estimates else size
        mean = scale.shown(error) if shown.kind == "score" else factor * error
        found = {
            "mean": mean,
            "spread": factor * size,
            "spread_is": spread,
            "leads": name in leading,
            "unit": scale.unit and "percent",
        }
        yield {str(key): value for key, value in row.items()} | found
