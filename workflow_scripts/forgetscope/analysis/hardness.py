"""Errors averaged over seeds."""

from collections.abc import Iterable

import pandas as pd

from forgetscope.training.records import Record

CELL = ["setting", "algorithm"]
SEQUENCE = [*CELL, "set", "sequence"]


def error_table(records: Iterable[Record]) -> pd.DataFrame:
    """Every entry of every error matrix, with the average over its row."""
    rows = [
        (*block, " ".join(run.tasks), record.seed, step, position, task, error, sum(row) / step)
        for record in records
        for block in [(record.dataset, record.setting, record.algorithm, record.set)]
        for run in record.sequences
        for step, row in enumerate(run.errors, start=1)
        for position, (task, error) in enumerate(zip(run.tasks, row, strict=False), start=1)
    ]
    columns = ["dataset", *SEQUENCE, "seed", "step", "position", "task", "error", "average_error"]
    return pd.DataFrame(rows, columns=columns)


def curve_table(errors: pd.DataFrame) -> pd.DataFrame:
    by_point = errors.groupby([*SEQUENCE, "step", "task", "position"], sort=False)
    return by_point.agg(
        error=("error", "mean"),
        error_se=("error", "sem"),
        average_error=("average_error", "mean"),
        average_error_se=("average_error", "sem"),
    ).reset_index()


def hardness_table(errors: pd.DataFrame) -> pd.DataFrame:
    """Eq. 6: the mean over tasks of the last row, averaged over seeds."""
    lengths = errors["sequence"].str.count(" ") + 1
    last = errors[errors["position"] == lengths]
    table = last.groupby([*SEQUENCE, "dataset"], sort=False).agg(
        seeds=("seed", "size"),
        final_error=("average_error", "mean"),
        final_error_se=("average_error", "sem"),
    )
    columns = [*SEQUENCE, "seeds", "final_error", "final_error_se", "dataset"]
    return table.reset_index()[columns]
