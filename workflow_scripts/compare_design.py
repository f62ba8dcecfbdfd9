"""Put the designed sequences' measured errors beside the predicted ones."""

from pathlib import Path

import pandas as pd

from forgetscope.analysis.hardness import CELL, hardness_table, measure_table, read_errors
from forgetscope.config.study import Cell
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.runtime.script import run


@run
def main(folder: StudyFolder, runs: list[Path], design: Path, cells: list[Cell]) -> None:
    proposed = pd.concat(folder.table("designed", **c.names).assign(**c.names) for c in cells)
    table = proposed.merge(hardness_table(measure_table(read_errors(runs))), on=[*CELL, "sequence"])
    measured = ["seeds", "final_error", "final_error_se"]
    write_table(table[[*CELL, "label", "sequence", "predicted", *measured]], design)
