"""Correlate each property with each cell's errors."""

from pathlib import Path

from forgetscope.analysis.correlation import correlation_table
from forgetscope.script import run
from forgetscope.tables import read_table, write_table


def main(hardness: Path, sequences: list[Path], correlations: Path) -> None:
    by_dataset = {path.parent.name: read_table(path) for path in sequences}
    write_table(correlation_table(read_table(hardness), by_dataset), correlations)


run(main)
