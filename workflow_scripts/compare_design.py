"""Put the designed sequences' measured errors beside the predicted ones."""

from pathlib import Path

import pandas as pd

from forgetscope.analysis.gains import gain_table
from forgetscope.analysis.hardness import CELL, hardness_table, run_table
from forgetscope.analysis.slices import measures_of
from forgetscope.config.study import Cell
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import matching, write_table
from forgetscope.runtime.script import run
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.titles import sequence_title
from forgetscope.training.records import read_record

FIRST = [*CELL, "label", "sequence", "predicted", "seeds", "final_error", "final_error_se", "name"]


@run
def main(folder: StudyFolder, runs: list[Path], design: Path, cells: list[Cell]) -> None:
    measures = measures_of(run_table(map(read_record, runs)), {})
    measures = measures.drop_duplicates([*CELL, "sequence", "seed"]).assign(set="")

    def measured(cell: Cell) -> pd.DataFrame:
        setting, algorithm = cell.designed_by or (cell.setting, cell.algorithm)
        own = folder.table("designed", setting=setting, algorithm=algorithm).assign(**cell.names)
        if cell.designed_by:  # whose predictions are not of this cell
            own = own[[*CELL, "label", "sequence"]].assign(designed_by=f"{setting}/{algorithm}")
        references = own["sequence"][own["label"] == "random"]
        if len(references) > 1:
            own = own.merge(gain_table(matching(measures, **cell.names), references))
        pool, own = Pool.read(folder, cell.dataset), own[own["label"] != "random"]
        return own.assign(name=[sequence_title(pool, text, 90) for text in own["sequence"]])

    proposed = pd.concat(map(measured, cells))
    table = proposed.merge(hardness_table(measures), "left", [*CELL, "sequence"])
    columns = list(dict.fromkeys([*FIRST, *proposed]))
    write_table(table.reindex(columns=columns).astype({"seeds": "Int64"}), design)
