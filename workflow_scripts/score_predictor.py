"""Hold each cell's predictor to sequences and seeds that it has not seen."""

from pathlib import Path

from forgetscope.analysis.books import Books
from forgetscope.analysis.hardness import measure_table, read_errors
from forgetscope.analysis.predictor_trial import prediction_table, score_table
from forgetscope.script import run
from forgetscope.tables import write_table


def main(
    runs: list[Path],
    scores: list[Path],
    cell_scores: list[Path],
    predictions: Path,
    predictor: Path,
) -> None:
    errors = read_errors(runs)
    points = prediction_table(errors, Books.read(scores, cell_scores))
    write_table(points, predictions)
    write_table(score_table(points, measure_table(errors)), predictor)


run(main)
