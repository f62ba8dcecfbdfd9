"""The tables of the answers on real networks, and of the tests of authors' own orders."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from forgetscope.config.methods import default_title
from forgetscope.core.paths import StudyFolder
from forgetscope.report.labels import number, percent
from forgetscope.reproduction import entries
from forgetscope.reproduction.atlas import answers
from forgetscope.reproduction.atlas.answers import STUDY_CELL
from forgetscope.reproduction.atlas.benchmarks import WITH_RUNS

ABOUT_SPREAD = """\
## How much the order matters

All numbers are in percent or points, with 95% intervals. Order and Seed are the standard deviations
that each adds to a run's accuracy. In a class order, Order includes which classes share a task.
"""
ABOUT_PAIRS = """\
## How often three orders mislead

The last column says how often three of the orders, with one run each, rank two methods otherwise
than all the runs do. A coin would do so half of the time. The lead's interval allows for the test
set's size too.
"""
ABOUT_PROPERTIES = """\
## Complexity and heterogeneity

Each r is over 80 random sequences of five pairs of CIFAR-10's classes, with a head for each. The
embeddings are Task2Vec's, by the estimator `exact`, on a ResNet-18 that was pretrained on ImageNet.
The plan names only the final error. The last column is the r that total complexity leaves.
"""
ABOUT_CHOSEN = """\
## Orders that a stand-in or a paper chose

The gain is the accuracy on the chosen orders of CIFAR-100, less that on random ones. No interval
allows for there being many of them. Any order differs somewhat from the mean, so set a gain beside
the random orders' standard deviation (SD).
"""
ABOUT_RULES = """\
## Li and Hiratani's rules, with their own code

The gain is the accuracy under a rule, less that under its opposite. "Periphery to core" goes from
the least typical task to the most, and their "longest path" keeps neighbouring tasks dissimilar.
"""


def question_tables(atlas: StudyFolder, runs: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the caption and the table of each question whose benchmarks have run."""
    cells = runs.groupby(STUDY_CELL, as_index=False).agg({"left_out": "first", "error": "mean"})
    if atlas.path("variance").exists():
        board = atlas.table("leaderboard").merge(atlas.table("variance").drop(columns="seeds"))
        yield ABOUT_SPREAD, _table(board.merge(cells), _spread)
        yield ABOUT_PAIRS, _table(answers.misrankings(atlas.table("differences"), runs), _pair)
    if atlas.path("correlations").exists():
        yield ABOUT_PROPERTIES, _table(atlas.table("correlations").merge(cells), _correlation)
    yield ABOUT_CHOSEN, _table(answers.gains_of_chosen_orders(runs), _chosen)
    yield ABOUT_RULES, _table(answers.gains_of_rules(runs), _rule)


def _table(rows: pd.DataFrame, texts: Any) -> pd.DataFrame:
    return pd.DataFrame(map(texts, rows.to_dict("records")))


def _spread(row: Any) -> dict[str, str]:
    return {
        "Benchmark": WITH_RUNS[row["study"]].title,
        "Method": _method(row),
        "Accuracy": percent(1 - row["error"]),
        "Forgetting": percent(row["forgetting"]),
        "Order": _points(row["sd_sequence"], row["sd_sequence_low"], row["sd_sequence_high"]),
        "Seed": percent(row["sd_seed"]),
    }


def _pair(row: Any) -> dict[str, str]:
    return {
        "Benchmark": WITH_RUNS[row["study"]].title,
        "Ahead": default_title(row["first"]),
        "Behind": default_title(row["second"]),
        "Lead": _points(-row["difference"], -row["ci_high"], -row["ci_low"]),
        "Misled (%)": _points(row["three_orders_wrong"], row["wrong_low"], row["wrong_high"], 0),
    }


def _correlation(row: Any) -> dict[str, str]:
    return {
        "Network": row["setting"],
        "Method": _method(row),
        "Accuracy": percent(1 - row["error"]),
        "Property": f"`{row['property']}`",
        "Measure": f"`{row['measure']}`",
        "r": entries.with_interval(row),
        "`p_relabel`": entries.p_value(row["p_relabel"]),
        "Given complexity": number(row["partial_r"], 2),
    }


def _chosen(row: Any) -> dict[str, str]:
    about = {"Chosen by": WITH_RUNS[row["study"]].title, **_rule(row)}
    return about | {"SD": percent(row["spread"])}


def _rule(row: Any) -> dict[str, str]:
    return {
        "Setting": row["setting"],
        "Method": _method(row),
        "Accuracy": percent(row["usual"]),
        "Orders": row["label"],
        "Gain": _points(row["gain"], row["low"], row["high"]),
    }


def _method(row: Any) -> str:
    return default_title(row["algorithm"]) + f" ({row['left_out']})" * bool(row["left_out"])


def _points(share: float, low: float, high: float, digits: int = 1) -> str:
    interval = f" ({percent(low, digits)} to {percent(high, digits)})"
    return percent(share, digits) + interval * bool(pd.notna(low))
