"""Choosing among a grid's candidates, by their errors on held-out training data."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from forgetscope.config.algorithms import TUNING_COLUMNS, Grid, as_typed, combinations
from forgetscope.config.study import Entrant
from forgetscope.core.errors import UserError
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import read_table


def validation_errors(trials: Iterable[Path]) -> dict[Any, pd.Series]:
    """By cell, and then by candidate. It is NaN if any of that candidate's runs diverged."""
    tables = list(map(read_table, trials))
    return {
        cell: own.groupby("candidate")["validation_error"].agg(lambda e: e.mean(skipna=False))
        for cell, own in (pd.concat(tables).groupby(["setting", "algorithm"]) if tables else ())
    }


def chosen(errors: pd.Series, setting: str, algorithm: str) -> int:
    """Of those that tie, the first."""
    if errors.isna().all():
        raise UserError(
            f"settings.{setting}.algorithms.{algorithm}.tune: with every candidate, the loss "
            "stopped being finite. Try a lower learning_rate or strength."
        )
    return int(errors.round(12).argmin())


def tuning_table(grids: Sequence[tuple[Entrant, Grid]], trials: Iterable[Path]) -> pd.DataFrame:
    rows, by_cell = [], validation_errors(trials)
    for cell, grid in grids:
        errors = by_cell[cell.setting, cell.algorithm]
        best, tried = chosen(errors, cell.setting, cell.algorithm), combinations(grid)
        edge = ", ".join(key for key in grid if _is_at_an_edge(key, grid, errors, best))
        for number, values in enumerate(tried):
            rows.append(
                {"setting": cell.setting, "algorithm": cell.algorithm, "title": cell.title}
                | {key: _as_a_cell(value) for key, value in values.items()}
                | {"validation_error": errors[number], "chosen": number == best}
                | {"edge": edge * (number == best), "note": "diverged" * pd.isna(errors[number])}
            )
    keys = list(dict.fromkeys(key for _, grid in grids for key in grid))
    # As objects, or another cell's gaps would turn whole numbers into fractions.
    table = pd.DataFrame(rows, None, [*TUNING_COLUMNS[:2], *keys, *TUNING_COLUMNS[2:]], object)
    return table.astype({"validation_error": float, "chosen": bool})


def read_tuning(folder: StudyFolder) -> pd.DataFrame:
    """Earlier releases wrote none."""
    return folder.table("tuning") if folder.path("tuning").exists() else tuning_table([], [])


def tuned_keys(cell: pd.DataFrame) -> list[str]:
    """Of one cell's rows of tuning.csv."""
    given = cell.drop(columns=list(TUNING_COLUMNS)).replace("", None)
    return list(given.dropna(axis=1, how="all").columns)


def _is_at_an_edge(key: str, grid: Grid, errors: pd.Series, best: int) -> bool:
    """Not if another value does as well, nor at 0, below which few settings can go."""
    values, tried = grid[key], pd.Series(own[key] for own in combinations(grid))
    if len(values) < 2 or not {*map(type, values)} <= {int, float}:
        return False
    others = errors[tried != tried[best]].round(12)
    is_alone = not (others <= errors.round(12)[best]).any()
    return bool(is_alone and tried[best] and tried[best] in (values[0], values[-1]))


def _as_a_cell(value: Any) -> Any:
    return (
        json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else as_typed(value)
    )
