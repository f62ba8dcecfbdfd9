"""Hold each cell's predictor to sequences and seeds that it has not seen."""

from functools import cache, partial
from pathlib import Path

import pandas as pd

from forgetscope.analysis.hardness import CELL, entry_table, measure_table, run_table
from forgetscope.analysis.models import Sources, model_for
from forgetscope.analysis.predictor_trial import (
    prediction_table,
    score_table,
    trial_of,
    trial_score,
)
from forgetscope.analysis.response_predictor import fit_for
from forgetscope.analysis.slices import curves_of, measures_of
from forgetscope.config.study import Cell, Study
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
    study: str,
    predictions: Path,
    predictor: Path,
    responses: bool = False,
) -> None:
    every, whole = run_table(map(read_record, runs)), Study.model_validate_json(study)
    ridged = [cell for cell in cells if model_for(whole, cell) == "properties"]
    errors = entry_table(every.merge(pd.DataFrame([cell.names for cell in ridged], columns=CELL)))
    fits = cache(partial(fit_for, folder, responses))
    points = [prediction_table(errors, Books.read(folder, ridged), fits)] if ridged else []
    scores = [score_table(table, measure_table(errors)) for table in points]
    for cell in (cell for cell in cells if cell not in ridged):
        measures = measures_of(own := matching(every, **cell.names), {})
        model = Sources.of(whole, cell).model(folder, cell, measures, curves_of(own))
        points.append(trial_of(cell, model, measures, Pool.read(folder, cell.dataset)))
        scores.append(trial_score(points[-1], measures))
    write_table(pd.concat(points), predictions)
    write_table(pd.concat(scores), predictor)
