"""A benchmark's runs, cut down to what the answers need."""

from collections.abc import Iterator

import pandas as pd

from forgetscope.analysis.evaluations import run_table
from forgetscope.analysis.measures import measures_of
from forgetscope.analysis.statistics.claims import why_left_out
from forgetscope.config.study import Cell
from forgetscope.core.paths import StudyFolder
from forgetscope.core.spreadsheets import rows_in
from forgetscope.core.tables import matching
from forgetscope.reproduction.atlas.benchmarks import Benchmark
from forgetscope.runtime.provenance import StudyRecord
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import names_in, task_set_of
from forgetscope.training.records import read_record

CONTROL = "null control"


def runs_of(study: StudyFolder, benchmark: Benchmark) -> pd.DataFrame:
    """Return a row for each run. Numbers stand for its sequence and for its task set."""
    cells, measures = StudyRecord.of(study).study.cells, study.table("measures")
    runs = pd.concat(_of_cell(study, benchmark, cell, measures) for cell in cells)
    runs["task_set"] = runs["sequence"].map(task_set_of).factorize()[0]
    runs["sequence"] = runs["sequence"].factorize()[0]
    return runs.rename(columns={"sequence": "order"})


def _of_cell(
    study: StudyFolder, benchmark: Benchmark, cell: Cell, measures: pd.DataFrame
) -> pd.DataFrame:
    runs = pd.concat(_labelled(study, benchmark, cell, matching(measures, **cell.names)))
    runs["error"], left_out = runs[cell.recipe.measure], CONTROL
    if cell.recipe.trains_weights:
        at_end, when_learned = 1 - runs[["error", "learning_error"]].mean()
        tasks = len(names_in(runs["sequence"].iloc[0]))
        left_out = why_left_out(at_end, when_learned, benchmark.chance, tasks)
    return runs[[*cell.names, "label", "sequence", "seed", "error"]].assign(left_out=left_out)


def _labelled(
    study: StudyFolder, benchmark: Benchmark, cell: Cell, runs: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    """Yield a cell's random, custom and designed runs, with the label of each one's order."""
    yield runs[runs["set"].isin(["random", "permuted"])].assign(label="random")
    if benchmark.labels:
        _, *rows = rows_in(study.root.parents[1] / benchmark.labels.format(dataset=cell.dataset))
        orders = matching(study.table("sequences", dataset=cell.dataset), set="custom")
        labels = orders[["sequence"]].assign(label=[row.cells[0] for row in rows])
        yield matching(runs, set="custom").merge(labels)
    if cell.designed_by:
        setting, algorithm = cell.designed_by
        paths = study.glob("errors", **cell.names, set="designed", seed="*", part="*")
        pools = {cell.dataset: Pool.read(study, cell.dataset)}
        designed = measures_of(run_table(map(read_record, paths)), pools)
        orders = study.table("designed", setting=setting, algorithm=algorithm)
        yield designed.drop_duplicates(["sequence", "seed"]).merge(orders[["label", "sequence"]])
