"""Hold each cell's predictor to sequences and seeds that it has not seen."""

from pathlib import Path

from forgetscope.analysis.hardness import measure_table, read_errors
from forgetscope.analysis.predictor_trial import prediction_table, score_table
from forgetscope.config.study import Cell
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.properties.books import Books
from forgetscope.runtime.script import run


@run
def main(
    folder: StudyFolder, runs: list[Path], cells: list[Cell], predictions: Path, predictor: Path
) -> None:
    errors = read_errors(runs)
    points = prediction_table(errors, Books.read(folder, cells))
    write_table(points, predictions)
    write_table(score_table(points, measure_table(errors)), predictor)
