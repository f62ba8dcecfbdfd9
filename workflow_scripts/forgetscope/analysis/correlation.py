"""Every property against every measure, in every cell."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd
import scipy

from forgetscope.analysis.hardness import CELL, by_seed, groups_of
from forgetscope.analysis.statistics import (
    ceiling,
    centred,
    correlate,
    p_relabel,
    partial_r,
    standardised,
)
from forgetscope.config.properties import MEASURES
from forgetscope.config.sets import FEWEST_SEQUENCES, SAMPLED
from forgetscope.core.paths import StudyFolder
from forgetscope.properties.books import Books
from forgetscope.properties.relabelling import null_of
from forgetscope.properties.scores import Scorebook, Scores
from forgetscope.task2vec.distance import Floats
from forgetscope.tasks.task import lengths

COLUMNS = [
    *(*CELL, "set", "property", "measure", "n", "r", "p", "ci_low", "ci_high"),
    *("p_relabel", "p_relabel_adjusted", "relabelled", "spearman", "partial_r", "ceiling"),
    *("length", "note"),
]


class Null(NamedTuple):
    relabelled: str
    values: pd.DataFrame  # by relabelling, with a column for each sequence


def points_in(folder: StudyFolder) -> pd.DataFrame:
    """hardness.csv, with each sequence's properties."""
    hardness = folder.table("hardness")
    names = hardness["dataset"].unique()
    described = pd.concat(folder.table("sequences", dataset=n).assign(dataset=n) for n in names)
    return hardness.merge(described, on=["dataset", "set", "sequence"], validate="many_to_one")


def correlation_table(measures: pd.DataFrame, books: Books) -> pd.DataFrame:
    runs = measures[measures["set"].isin(SAMPLED)]
    # Only sequences of one length are compared, or r would measure length.
    runs = runs.assign(length=lengths(runs["sequence"]))
    rows = []
    groups = runs.groupby(["dataset", "set", "length"], sort=False)
    for (dataset, set_name, length), alike in groups:
        names = alike["sequence"].unique()
        nulls: dict[Scores, Null] = {}  # cells share their dataset's
        for (setting, algorithm), own in alike.groupby(CELL, sort=False):
            book = books.of(str(dataset), str(setting), str(algorithm))
            for scores in set(book.values()) - set(nulls) if len(names) >= FEWEST_SEQUENCES else ():
                relabelled, values = null_of(scores, names)
                nulls[scores] = Null(relabelled, pd.DataFrame(values, columns=names))
            named = {"setting": setting, "algorithm": algorithm, "set": set_name, "length": length}
            rows += [named | row for row in _of_a_cell(own, book, nulls)]
    table = pd.DataFrame(rows, columns=COLUMNS)
    family = table.dropna(subset="p_relabel").groupby([*CELL, "set", "length", "measure"])
    table["p_relabel_adjusted"] = family["p_relabel"].transform(scipy.stats.false_discovery_control)
    by_cell = runs[CELL].drop_duplicates().merge(table, on=CELL)
    return by_cell.fillna({"relabelled": ""})


def _of_a_cell(
    runs: pd.DataFrame, book: Scorebook, nulls: Mapping[Scores, Null]
) -> Iterator[dict[str, Any]]:
    names = runs["sequence"].unique()
    groups = groups_of(runs["set"].iloc[0], names)
    complexity = centred(book["total_complexity"].values(names), groups)
    measured: dict[str, Floats] = {
        measure: centred(by_seed(runs, measure).to_numpy().T, groups).T
        for measure in MEASURES
        if measure in runs and runs[measure].notna().all()
    }
    ceilings = {measure: ceiling(errors) for measure, errors in measured.items()}
    for name, scores in book.items():
        values, null = centred(scores.values(names), groups), None
        for measure, errors in measured.items():
            means = errors.mean(axis=1)
            row = correlate(values, means, len(set(groups)))
            if not row["note"]:
                if null is None:
                    null = standardised(centred(nulls[scores].values[names].to_numpy(), groups))
                row["p_relabel"] = p_relabel(float(row["r"]), null, means)
                row["relabelled"] = nulls[scores].relabelled
                row["partial_r"] = partial_r(values, means, complexity)
            yield row | {"property": name, "measure": measure, "ceiling": ceilings[measure]}
