"""Measure every run, and average over seeds."""

from pathlib import Path

from forgetscope.analysis.hardness import curve_table, hardness_table, measure_table, read_errors
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.runtime.script import run
from forgetscope.tasks.pool import Pool


@run
def main(
    folder: StudyFolder,
    runs: list[Path],
    curves: Path,
    measures: Path,
    hardness: Path,
    joint: list[tuple[str, str, str]],
) -> None:
    errors = read_errors(runs)
    pools = {name: Pool.read(folder, name) for name in errors["dataset"].unique()}
    write_table(curve_table(errors), curves)
    write_table(by_run := measure_table(errors, pools, joint), measures)
    write_table(hardness_table(by_run), hardness)
