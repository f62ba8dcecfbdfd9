"""Hold each cell's predictor to sequences and seeds that it has not seen."""

from pathlib import Path

import pandas as pd

from forgetscope.analysis.hardness import CELL, entry_table, measure_table, run_table
from forgetscope.analysis.models import order_model
from forgetscope.analysis.predictor_trial import (
    left_out_score,
    left_out_table,
    prediction_table,
    score_table,
)
from forgetscope.analysis.slices import measures_of
from forgetscope.config.study import Cell
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import matching, write_table
from forgetscope.properties.books import Books
from forgetscope.runtime.script import run
from forgetscope.tasks.pool import Pool
from forgetscope.training.records import read_record


@run
def main(
    folder: StudyFolder,
    runs: list[Path],
    cells: list[Cell],
    by_properties: list[dict[str, str]],
    predictions: Path,
    predictor: Path,
) -> None:
    every = run_table(map(read_record, runs))
    ridged = [cell for cell in cells if cell.names in by_properties]
    errors = entry_table(every.merge(pd.DataFrame(by_properties, columns=CELL)))
    points = [prediction_table(errors, Books.read(folder, ridged))] if ridged else []
    scores = [score_table(own, measure_table(errors)) for own in points]
    for cell in (cell for cell in cells if cell not in ridged):
        measures = measures_of(matching(every, **cell.names), {})
        model = order_model(measures, cell, Pool.read(folder, cell.dataset))
        points.append(left_out_table(cell, model))
        scores.append(left_out_score(points[-1], measures))
    write_table(pd.concat(points), predictions)
    write_table(pd.concat(scores), predictor)
