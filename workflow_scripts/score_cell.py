"""Turn a cell's validation runs into its own properties."""

from pathlib import Path

from forgetscope.analysis.cell_properties import cell_scores
from forgetscope.analysis.hardness import curve_table, read_errors
from forgetscope.script import run
from forgetscope.tables import write_table


def main(runs: list[Path], scores: Path, properties: list[str]) -> None:
    write_table(cell_scores(curve_table(read_errors(runs)), properties).table(), scores)


run(main)
