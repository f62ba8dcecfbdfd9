"""Correlate each property with each cell's errors, and record the study that gave them."""

import json
from pathlib import Path

from forgetscope.analysis.books import Books
from forgetscope.analysis.comparison import comparison_table
from forgetscope.analysis.correlation import correlation_table
from forgetscope.config.revisions import REVISIONS
from forgetscope.provenance import Provenance, versions
from forgetscope.script import run
from forgetscope.tables import read_table, write_table


def main(
    measures: Path,
    sequences: list[Path],
    scores: list[Path],
    cell_scores: list[Path],
    correlations: Path,
    comparisons: Path,
    record: Path,
    study: str,
) -> None:
    runs, books = read_table(measures), Books.read(scores, cell_scores)
    drawn = {path.parent.name: read_table(path) for path in sequences}
    write_table(correlation_table(runs, books, drawn), correlations)
    write_table(comparison_table(runs, books), comparisons)
    Provenance(
        revision=REVISIONS["analysis"], settings=json.loads(study), versions=versions()
    ).write(record)


run(main)
