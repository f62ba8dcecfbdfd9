"""The answers that the atlas draws from its runs, each with a 95% interval."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from forgetscope.analysis.hardness import CELL, by_seed
from forgetscope.analysis.statistics.differences import three_orders_wrong
from forgetscope.core.seeding import numpy_stream
from forgetscope.core.tables import matching
from forgetscope.reproduction.atlas.benchmarks import (
    OF_CHOSEN_ORDERS,
    OF_RULES,
    RULES,
    WITH_RANDOM_ORDERS,
)
from forgetscope.reproduction.atlas.runs import CONTROL

STUDY_CELL = ["study", *CELL]
ANSWER = [*STUDY_CELL, "left_out", "label", "usual", "gain", "low", "high"]
RESAMPLES = 1000


def misrankings(differences: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Return the pairs of methods that take part, with an interval for `three_orders_wrong`."""
    taking_part = runs[runs["left_out"] == ""].rename(columns={"order": "sequence"})
    cells, rows = dict(list(taking_part.groupby(STUDY_CELL))), []
    for pair in differences.to_dict("records"):
        names = [(pair["study"], pair["setting"], pair[end]) for end in ("first", "second")]
        if all(name in cells for name in names):
            first, second = (by_seed(cells[name], "error") for name in names)
            low, high = _resampled((first - second).to_numpy(float))
            rows.append(pair | {"wrong_low": low, "wrong_high": high})
    return pd.DataFrame(rows)


def _resampled(gaps: Any) -> tuple[float, float]:
    result = scipy.stats.bootstrap(
        (np.arange(len(gaps)),),
        lambda orders: np.nan_to_num(three_orders_wrong(gaps[orders]), nan=0.5),
        n_resamples=RESAMPLES,
        method="percentile",
        rng=numpy_stream("resampled orders"),
    )
    return result.confidence_interval.low, result.confidence_interval.high


def gains_of_chosen_orders(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each method's accuracy on the orders of each label, less that on random ones."""
    rows = []
    for about, cell in _cells(runs, OF_CHOSEN_ORDERS):
        usual = matching(cell, label="random")
        if usual.empty:
            usual = matching(runs, **{name: about[name] for name in CELL}, study=WITH_RANDOM_ORDERS)
        if usual.empty:
            continue
        errors = _by_order(usual)
        about |= {"usual": 1 - errors.mean(), "spread": errors.std()}
        for label, own in cell[cell["label"] != "random"].groupby("label", sort=False):
            # Several orders vary as random ones do, if the choice is idle. Seeds vary less.
            several = own["order"].nunique() > 1
            sample = _by_order(own) if several else own["error"]
            test = scipy.stats.ttest_ind(errors, sample, equal_var=several)
            rows.append(about | _gain(label, errors.mean() - sample.mean(), test))
    return pd.DataFrame(rows, columns=[*ANSWER, "spread"])


def gains_of_rules(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the accuracy under each rule less that under its opposite, over the task sets."""
    rows = []
    for about, cell in _cells(runs, OF_RULES):
        errors = cell.pivot_table("error", "task_set", "label")
        about |= {"usual": 1 - errors.mean().mean()}
        for rule, opposite in RULES.items():
            gains = errors[opposite] - errors[rule]
            rows.append(about | _gain(rule, gains.mean(), scipy.stats.ttest_1samp(gains, 0)))
    return pd.DataFrame(rows, columns=ANSWER)


def _cells(runs: pd.DataFrame, studies: Any) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    trained = runs[runs["study"].isin(studies) & (runs["left_out"] != CONTROL)]
    for names, cell in trained.groupby(keys := [*STUDY_CELL, "left_out"], sort=False):
        yield dict(zip(keys, names, strict=True)), cell


def _by_order(runs: pd.DataFrame) -> pd.Series:
    return runs.groupby("order")["error"].mean()


def _gain(label: object, gain: float, test: Any) -> dict[str, Any]:
    low, high = test.confidence_interval()
    return {"label": label, "gain": gain, "low": low, "high": high}
