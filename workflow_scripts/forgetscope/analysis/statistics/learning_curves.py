"""learning_curves.csv: the error so far as a sequence goes on, averaged over a set's sequences."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from forgetscope.analysis.hardness import CELL, shares_seeds
from forgetscope.analysis.measures import steps_of
from forgetscope.analysis.statistics.anova import Anova
from forgetscope.analysis.statistics.leaderboard import main_set
from forgetscope.core.tables import matching
from forgetscope.tasks.pool import Pool

COLUMNS = [*CELL, "set", "axis", "at", "error", "ci_low", "ci_high"]


def curve_table(
    runs: pd.DataFrame, pools: Mapping[str, Pool], leaderboard: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each task's end, and for each test inside the tasks, that all runs have.

    `runs` is a `run_table`. Its steps are unpacked cell by cell, since they are many.
    """
    keys, rows = [*CELL, "set"], []
    runs_of = dict(list(runs.groupby(keys)))
    for _, board in leaderboard.groupby("setting", sort=False):
        for row in matching(board, set=main_set(board)).to_dict("records"):
            cell = runs_of[key := tuple(row[name] for name in keys)]
            index, steps = ["sequence", "seed"], steps_of(cell, pools)
            tables = {"tasks": steps.pivot(index=index, columns="step", values=row["ranked_by"])}
            if cell["anytime"].notna().all():
                tests = [dict(each) for each in cell["anytime"]]
                tables["examples"] = pd.DataFrame(tests, pd.MultiIndex.from_frame(cell[index]))
            for axis, errors in tables.items():
                points = _points(errors.dropna(axis=1), row["set"], shares_seeds(cell))
                rows += [(*key, axis, *point) for point in points]
    return pd.DataFrame(rows, columns=COLUMNS)


def _points(
    errors: pd.DataFrame, set_name: str, shared: bool
) -> Iterator[tuple[int, float, float, float]]:
    if errors.empty:
        return
    wide = errors.unstack("seed")
    by_point = np.split(wide.to_numpy(), errors.shape[1], axis=1)
    for at, values in zip(errors.columns, by_point, strict=True):
        mean, _ = estimate = Anova.of(pd.DataFrame(values, wide.index), set_name, shared).estimate
        yield int(at), mean, mean - estimate.margin, mean + estimate.margin
