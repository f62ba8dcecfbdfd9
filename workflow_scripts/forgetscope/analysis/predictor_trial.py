"""Holding predictions to errors that were measured afterwards, with fresh seeds."""

from collections.abc import Callable

import pandas as pd

from forgetscope.analysis import hardness
from forgetscope.analysis.hardness import CELL, ROUNDING, SEQUENCE, by_seed
from forgetscope.analysis.order_model import OrderModel
from forgetscope.analysis.predictor import Predictor
from forgetscope.analysis.response_predictor import Fitter
from forgetscope.analysis.statistics import correlate
from forgetscope.analysis.uneven import ceiling
from forgetscope.config.sets import FEWEST_SEQUENCES, LEFT_OUT, SAMPLED, SETS
from forgetscope.config.study import Cell
from forgetscope.core.tables import matching
from forgetscope.properties.books import Books
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import task_set_of, written

POINT_COLUMNS = [
    *(*SEQUENCE, "task_set", "predicted", "from_properties"),
    *("final_error", "final_error_se"),
]
SCORE_COLUMNS = [
    *(*CELL, "set", "task_set", "n", "r", "ci_low", "ci_high"),
    *("r_from_properties", "ceiling", "note"),
]


def prediction_table(
    errors: pd.DataFrame, books: Books, fit_for: Callable[[str], Fitter] = lambda dataset: Predictor
) -> pd.DataFrame:
    curves, parts = hardness.curve_table(errors), []
    means = hardness.hardness_table(hardness.measure_table(errors))
    for key, measured in means.groupby(["dataset", *CELL, "set"], sort=False):
        dataset, setting, algorithm, set_name = map(str, key)
        source = SETS[set_name].fitted_on
        fitted_on = matching(curves, setting=setting, algorithm=algorithm, set=source)
        new = measured[~measured["sequence"].isin(fitted_on["sequence"])]
        if fitted_on["sequence"].nunique() < FEWEST_SEQUENCES or new.empty:
            continue
        book, fit = books.of(dataset, setting, algorithm), fit_for(dataset)
        rows, tasks = book.rows(new["sequence"]), new["sequence"].map(task_set_of)
        parts.append(
            new.assign(
                task_set=tasks if set_name == "fresh_permuted" else "",
                predicted=fit(book, fitted_on)(rows),
                from_properties=fit(book, fitted_on, offsets=False)(rows),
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


def trial_of(cell: Cell, model: OrderModel, measures: pd.DataFrame, pool: Pool) -> pd.DataFrame:
    """On the cell's new `fresh_random` runs. With none, each order is left out in turn."""
    fresh = hardness.hardness_table(matching(measures, set="fresh_random"))
    fresh = fresh[~fresh["sequence"].isin(map(written, model.orders))].reset_index(drop=True)
    if len(fresh) >= FEWEST_SEQUENCES:
        points = fresh.join(model(map(pool.order, fresh["sequence"])))
    else:
        points = model.left_out().assign(**cell.names, set=LEFT_OUT)
    return points.assign(task_set="").reindex(columns=[*POINT_COLUMNS, "ci_low", "ci_high"])


def trial_score(points: pd.DataFrame, measures: pd.DataFrame) -> pd.DataFrame:
    """Of one cell. `covered` is the share of what lies within its interval."""
    row = dict(points.iloc[0][[*CELL, "set", "task_set"]])
    own = measures[measures["set"].isin(SAMPLED if row["set"] == LEFT_OUT else [row["set"]])]
    runs = own.drop_duplicates(["sequence", "seed"]).merge(
        points[["sequence", "ci_low", "ci_high"]]
    )
    held = points if row["set"] == LEFT_OUT else runs  # an interval is for a mean, or for one run
    covered = held["final_error"].between(held["ci_low"] - ROUNDING, held["ci_high"] + ROUNDING)
    row |= correlate(points["predicted"], points["final_error"])
    row |= {"ceiling": ceiling(by_seed(runs, "final_error").to_numpy()), "covered": covered.mean()}
    return pd.DataFrame([row], columns=[*SCORE_COLUMNS, "covered"])
