"""Put the designed sequences' measured errors beside the predicted ones."""

from pathlib import Path

import pandas as pd

from forgetscope.analysis.hardness import CELL, hardness_table, run_table
from forgetscope.analysis.slices import measures_of
from forgetscope.config.study import Cell
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.runtime.script import run
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.titles import sequence_title
from forgetscope.training.records import read_record


@run
def main(folder: StudyFolder, runs: list[Path], design: Path, cells: list[Cell]) -> None:
    def named(cell: Cell) -> pd.DataFrame:
        own, pool = folder.table("designed", **cell.names), Pool.read(folder, cell.dataset)
        return own.assign(**cell.names, name=[sequence_title(pool, s, 90) for s in own["sequence"]])

    proposed = pd.concat(map(named, cells))
    measures = measures_of(run_table(map(read_record, runs)), {})
    means = hardness_table(measures.drop_duplicates([*CELL, "sequence", "seed"]).assign(set=""))
    table = proposed.merge(means, "left", [*CELL, "sequence"]).astype({"seeds": "Int64"})
    first = [*CELL, "label", "sequence", "predicted", "seeds", "final_error", "final_error_se"]
    write_table(table[[*first, "name", *proposed.filter(like="ci_")]], design)
