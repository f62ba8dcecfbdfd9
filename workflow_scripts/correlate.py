"""Correlate each property with each cell's errors, and record the study that gave them."""

from pathlib import Path
from typing import Any

from forgetscope.analysis.correlation import correlation_table
from forgetscope.config.revisions import REVISIONS
from forgetscope.provenance import Provenance, versions
from forgetscope.script import run
from forgetscope.tables import read_table, write_table


def main(
    hardness: Path,
    sequences: list[Path],
    correlations: Path,
    record: Path,
    datasets: list[str],
    study: dict[str, Any],
) -> None:
    by_dataset = dict(zip(datasets, map(read_table, sequences), strict=True))
    write_table(correlation_table(read_table(hardness), by_dataset), correlations)
    Provenance(revision=REVISIONS["analysis"], settings=study, versions=versions()).write(record)


run(main)
