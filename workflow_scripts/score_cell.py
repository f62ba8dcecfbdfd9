"""Turn a cell's validation runs into its own properties."""

from pathlib import Path

from forgetscope.analysis.cell_properties import measure_cell
from forgetscope.analysis.hardness import curve_table, read_errors
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.runtime.script import run
from forgetscope.tasks.pool import Pool


@run
def main(
    folder: StudyFolder, runs: list[Path], cell_scores: Path, dataset: str, properties: list[str]
) -> None:
    pool = Pool.of_table(folder.table("tasks", dataset=dataset))
    write_table(measure_cell(curve_table(read_errors(runs)), pool, properties).table(), cell_scores)
