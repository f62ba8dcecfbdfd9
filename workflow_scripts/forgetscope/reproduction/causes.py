"""The tables that test why our results differ from the paper's."""

import numpy as np

from forgetscope.analysis.correlation import points_in
from forgetscope.analysis.hardness import CELL
from forgetscope.config.properties import OF_THE_PAPER
from forgetscope.core.tables import matching
from forgetscope.properties.relabelling import by_tasks
from forgetscope.report.labels import format_r
from forgetscope.report.table1 import PANELS
from forgetscope.reproduction import entries
from forgetscope.reproduction.entries import Lines
from forgetscope.reproduction.files import Published
from forgetscope.tasks.task import names_in

OTHER_SEQUENCES = 100_000


def first_task(files: Published) -> Lines:
    """A task at either end has one neighbour, so heterogeneity depends on which comes first."""
    points = points_in(files.folder).query("set == 'permuted'").groupby(CELL)
    for cell in files.cells:
        own = points.get_group(cell)
        both = own[["sequential_heterogeneity", "final_error"]]
        within = both - both.groupby(own["sequence"].map(names_in).str[0]).transform("mean")
        left = np.var(within["final_error"]) / np.var(both["final_error"])
        yield {
            "Cell": entries.cell_title(*cell),
            "Variance that the first task explains": f"{1 - left:.0%}",
            "r": entries.r_of(*both.to_numpy().T),
            "r among orders that begin alike": entries.r_of(*within.to_numpy().T),
        }


def other_training(files: Published) -> Lines:
    for check, measures in files.checks_of_training.items():
        for cell, runs in measures.groupby(CELL, sort=False):
            found = files.correlate(runs)
            mean = runs.query("set == 'random'")["final_error"].mean()
            yield {
                "Check": check,
                "Cell": entries.cell_title(*map(str, cell)),
                "Mean final error (%)": f"{100 * mean:.1f}",
            } | {
                panel.title: f"{entries.with_interval(row)}; {entries.p_value(row['p_relabel'])}"
                for panel in PANELS
                for _, row in panel.rows_of(found).iterrows()
            }


def small_draws(files: Published) -> Lines:
    """In few sequences, heterogeneity may by chance go with complexity, and so borrow its r."""
    found = PANELS[1].rows_of(files["correlations"])
    for _, row in found[found["n"] == found["n"].min()].iterrows():
        book = files.book(files.cells[row["setting"], row["algorithm"]].dataset)
        ran = matching(files["hardness"], **row[[*CELL, "set"]])
        others = by_tasks(len(book.pool.tasks), OTHER_SEQUENCES)[:, : row["length"]]
        draws = {"In these sequences": book.rows(ran["sequence"]), "In others": others}
        yield {
            "Cell": entries.cell_title(*row[CELL]),
            "r": format_r(row["r"]),
            "With complexity held fixed": format_r(row["partial_r"]),
        } | {
            name: entries.r_of(*(book[own].of(rows) for own in OF_THE_PAPER))
            for name, rows in draws.items()
        }
