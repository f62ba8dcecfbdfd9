"""Measure every run, and average over seeds."""

from pathlib import Path

from forgetscope.analysis.hardness import curve_table, hardness_table, measure_table, read_errors
from forgetscope.core.tables import write_table
from forgetscope.runtime.script import run


@run
def main(runs: list[Path], curves: Path, measures: Path, hardness: Path) -> None:
    errors = read_errors(runs)
    write_table(curve_table(errors), curves)
    write_table(by_run := measure_table(errors), measures)
    write_table(hardness_table(by_run), hardness)
