"""Adds results/paper-cpu and its checks to results/published, cut down to a few megabytes.

python -m forgetscope.reproduction.publish, in the folder that holds results/

Cells that were published earlier and not run again are kept, and held to the latest properties. So
the study can be run a setting at a time, in any folder.
"""

from pathlib import Path

import pandas as pd

from forgetscope.analysis.books import Books
from forgetscope.analysis.comparison import comparison_table
from forgetscope.analysis.correlation import correlation_table
from forgetscope.analysis.hardness import CELL, hardness_table
from forgetscope.config.loading import read_yaml
from forgetscope.config.study import PUBLISHED, Study, display_order
from forgetscope.errors import UserError, plain_errors
from forgetscope.provenance import Provenance
from forgetscope.sequences.description import distance_table, space_in
from forgetscope.tables import read_table, write_table

STUDY = "paper-cpu"
SCORES, CELL_SCORES = "*/scores.csv", "runs/*/*/scores.csv"
OF_THE_STUDY = ("probe.csv", "*/tasks.csv", "*/sequences.csv", "*/distances.csv")
OF_A_CHECK = ("probe.csv", "measures.csv", "*/distances.csv")
DIGITS = 6


def publish(results: Path) -> None:
    source, target = results / STUDY, results / PUBLISHED
    record = Provenance.of_study(source)
    curves = _updated(target / "curves.csv", _drawn_curves(source))
    _check_comparable(curves)
    study = _add_cells(record, target / "study.json")
    _copy(source, target, (*OF_THE_STUDY, SCORES, CELL_SCORES))
    for folder in (path.parent for path in source.glob("*/embeddings-exact.npy")):
        exact = distance_table(space_in(folder, None, "-exact"))
        _write(exact, target / folder.name / "distances-exact.csv")
    for check in read_yaml(target / "checks.yaml")["studies"]:
        _copy(results / check, target / "checks" / check, OF_A_CHECK)

    cells = pd.DataFrame([(cell.setting, cell.algorithm) for cell in study.cells], columns=CELL)
    measures = _updated(target / "measures.csv", read_table(source / "measures.csv"))
    _write(cells.merge(curves), target / "curves.csv")
    _write(cells.merge(measures), target / "measures.csv")
    _analyse(target)


def _add_cells(record: Provenance, target: Path) -> Study:
    records = filter(None, [Provenance.read(target), record])
    studies = [Study.model_validate(own.settings) for own in records]
    cells = {(cell.setting, cell.algorithm): cell for study in studies for cell in study.cells}
    study = studies[-1].model_copy(update={"cells": sorted(cells.values(), key=display_order)})
    record.model_copy(update={"settings": study.model_dump(mode="json")}).write(target)
    return study


def _updated(path: Path, latest: pd.DataFrame) -> pd.DataFrame:
    if not path.exists():
        return latest
    earlier = read_table(path)
    replaced = earlier.set_index(CELL).index.isin(latest.set_index(CELL).index)
    return pd.concat([earlier[~replaced], latest])


def _drawn_curves(study: Path) -> pd.DataFrame:
    """Those that Figures 2 and 3 show. All of them would take most of the room."""
    keys = ["setting", "set", "sequence"]
    drawn = pd.concat(read_table(path)[keys] for path in study.glob("figures/figure[23]-*.csv"))
    return read_table(study / "curves.csv").merge(drawn.drop_duplicates())


def _check_comparable(curves: pd.DataFrame) -> None:
    """Figure 2 shows the same orders for all the algorithms of a setting."""
    for setting, own in curves.query("set == 'permuted'").groupby("setting"):
        if own.groupby("algorithm")["sequence"].agg(frozenset).nunique() > 1:
            raise UserError(
                f"Figure 2 of {setting} now shows other orders than were published. "
                "Run all its algorithms in one folder."
            )


def _analyse(folder: Path) -> None:
    measures = read_table(folder / "measures.csv")
    books = Books.read(folder.glob(SCORES), folder.glob(CELL_SCORES))
    sequences = {name: read_table(folder / name / "sequences.csv") for name in books.datasets}
    _write(hardness_table(measures), folder / "hardness.csv")
    _write(correlation_table(measures, books, sequences), folder / "correlations.csv")
    _write(comparison_table(measures, books), folder / "comparisons.csv")


def _copy(source: Path, target: Path, patterns: tuple[str, ...]) -> None:
    for path in (path for pattern in patterns for path in source.glob(pattern)):
        _write(read_table(path), target / path.relative_to(source))


def _write(table: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_table(table, path, float_format=f"%.{DIGITS}g")


if __name__ == "__main__":
    with plain_errors():
        publish(Path("results"))
