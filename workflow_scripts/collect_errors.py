"""Average every run's errors over seeds."""

from pathlib import Path

from forgetscope.analysis.hardness import curve_table, error_table, hardness_table
from forgetscope.script import run
from forgetscope.tables import write_table
from forgetscope.training.records import read_record


def main(runs: list[Path], curves: Path, hardness: Path, jobs: str) -> None:
    """`jobs` stands for the list of runs in the provenance."""
    errors = error_table(map(read_record, runs))
    write_table(curve_table(errors), curves)
    write_table(hardness_table(errors), hardness)


run(main)
