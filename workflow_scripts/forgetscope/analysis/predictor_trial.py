"""Holding predictions to errors that were measured afterwards, with fresh seeds."""

import pandas as pd

from forgetscope.analysis.books import Books
from forgetscope.analysis.hardness import (
    CELL,
    SEQUENCE,
    by_seed,
    curve_table,
    hardness_table,
    measure_table,
)
from forgetscope.analysis.predictor import Predictor
from forgetscope.analysis.statistics import FEWEST_SEQUENCES, ceiling, correlate

# Each set that the predictor is tried on, and the one that it is fitted on for that.
FITTED_ON = {"fresh_random": "random", "fresh_permuted": "random", "unseen_tasks": "seen_tasks"}
POINT_COLUMNS = [
    *(*SEQUENCE, "task_set", "predicted", "from_properties"),
    *("final_error", "final_error_se"),
]
SCORE_COLUMNS = [
    *(*CELL, "set", "task_set", "n", "r", "ci_low", "ci_high"),
    *("r_from_properties", "ceiling", "note"),
]


def prediction_table(errors: pd.DataFrame, books: Books) -> pd.DataFrame:
    curves, hardness, parts = curve_table(errors), hardness_table(measure_table(errors)), []
    for key, measured in hardness.groupby(["dataset", *CELL, "set"], sort=False):
        dataset, setting, algorithm, set_name = map(str, key)
        of_cell = curves[(curves["setting"] == setting) & (curves["algorithm"] == algorithm)]
        fitted_on = of_cell[of_cell["set"] == FITTED_ON.get(set_name)]
        new = measured[~measured["sequence"].isin(fitted_on["sequence"])]
        if fitted_on["sequence"].nunique() < FEWEST_SEQUENCES or new.empty:
            continue
        book = books.of(dataset, setting, algorithm)
        rows, tasks = book.rows(new["sequence"]), new["sequence"].str.split()
        parts.append(
            new.assign(
                task_set=tasks.map(sorted).str.join(" ") if set_name == "fresh_permuted" else "",
                predicted=Predictor(book, fitted_on)(rows),
                from_properties=Predictor(book, fitted_on, offsets=False)(rows),
            )[POINT_COLUMNS]
        )
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=POINT_COLUMNS)


def score_table(predictions: pd.DataFrame, measures: pd.DataFrame) -> pd.DataFrame:
    """Orders are scored within each task set, or r would reward telling the sets apart."""
    keys, rows = [*CELL, "set", "task_set"], []
    for key, own in predictions.groupby(keys, sort=False):
        errors = by_seed(measures.merge(own[SEQUENCE], on=SEQUENCE), "final_error")
        plain = correlate(own["from_properties"], own["final_error"])
        rows.append(
            dict(zip(keys, key, strict=True))
            | correlate(own["predicted"], own["final_error"])
            | {"r_from_properties": plain.get("r"), "ceiling": ceiling(errors.to_numpy())}
        )
    return pd.DataFrame(rows, columns=SCORE_COLUMNS)
