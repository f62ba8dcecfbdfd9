"""Adds results/paper-cpu and its checks to results/published, cut down to a few megabytes.

python -m forgetscope.reproduction.publish, in the folder that holds results/

Cells that were published earlier and not run again are kept, and held to the latest properties. So
the study can be run a setting at a time, in any folder.
"""

from pathlib import Path

import pandas as pd

from forgetscope.analysis.hardness import CELL, hardness_table
from forgetscope.analysis.statistics.comparison import comparison_table
from forgetscope.analysis.statistics.correlation import correlation_table
from forgetscope.analysis.statistics.ranking import RankingTables
from forgetscope.config.study import Study, display_order
from forgetscope.core.errors import UserError, plain_errors
from forgetscope.core.paths import PUBLISHED, StudyFolder
from forgetscope.core.tables import read_table, write_table
from forgetscope.properties.description import distance_table, space_in
from forgetscope.properties.stored import StudyProperties
from forgetscope.reproduction.files import checks_in, updated
from forgetscope.runtime.provenance import StudyRecord

STUDY = "paper-cpu"
OF_THE_STUDY = ("accuracy", "tasks", "sequences", "distances", "scores", "cell_scores")
OF_A_CHECK = ("accuracy", "distances")
OF_A_CHECKS_RUN = [*CELL, "set", "sequence", "seed", "dataset", "final_error"]
DIGITS = 6


def publish(results: Path) -> None:
    source, target = StudyFolder(results / STUDY), StudyFolder(results / PUBLISHED)
    record = StudyRecord.of(source)
    curves = updated(target.path("curves"), _drawn_curves(source), CELL)
    _check_comparable(curves)
    study = _add_cells(record, target.path("record"))
    _copy(source, target, OF_THE_STUDY)
    for name in study.datasets:
        if source.path("embeddings", dataset=name, variant="-exact").exists():
            exact = distance_table(space_in(source, name, None, "-exact"))
            _write(exact, target.path("exact_distances", dataset=name))
    for name, check in checks_in(target).items():
        _copy(ran := StudyFolder(results / name), check, OF_A_CHECK)
        if ran.path("measures").exists():
            _write(ran.table("measures")[OF_A_CHECKS_RUN], check.path("measures"))

    cells = pd.DataFrame(cell.names for cell in study.cells)
    measures = updated(target.path("measures"), source.table("measures"), CELL)
    _write(cells.merge(curves), target.path("curves"))
    _write(cells.merge(measures), target.path("measures"))
    _analyse(target, study)


def _add_cells(record: StudyRecord, target: Path) -> Study:
    studies = [found.study for found in (StudyRecord.read(target), record) if found]
    cells = {(cell.setting, cell.algorithm): cell for study in studies for cell in study.cells}
    study = studies[-1].model_copy(update={"cells": sorted(cells.values(), key=display_order)})
    record.model_copy(update={"settings": study.model_dump(mode="json")}).write(target)
    return study


def _drawn_curves(study: StudyFolder) -> pd.DataFrame:
    """Return the curves that Figures 2 and 3 show. All of them would take most of the room."""
    keys = ["setting", "set", "sequence"]
    shown = study.glob("figure", stem="figure[23]-*", extension="csv")
    drawn = pd.concat(read_table(path)[keys] for path in shown)
    return study.table("curves").merge(drawn.drop_duplicates())


def _check_comparable(curves: pd.DataFrame) -> None:
    """Stop unless Figure 2 shows the same orders for all the algorithms of a setting."""
    for setting, orders in curves.query("set == 'permuted'").groupby("setting"):
        if orders.groupby("algorithm")["sequence"].agg(frozenset).nunique() > 1:
            raise UserError(
                f"Figure 2 of {setting} now shows other orders than were published. "
                "Run all its algorithms in one folder."
            )


def _analyse(folder: StudyFolder, study: Study) -> None:
    measures, properties = folder.table("measures"), StudyProperties.read(folder, study.cells)
    _write(hardness_table(measures), folder.path("hardness"))
    _write(correlation_table(measures, properties), folder.path("correlations"))
    differences = RankingTables.read(folder).differences
    _write(comparison_table(measures, properties, differences), folder.path("comparisons"))


def _copy(source: StudyFolder, target: StudyFolder, kinds: tuple[str, ...]) -> None:
    for kind in kinds:
        for path in source.glob(kind, dataset="*", setting="*", algorithm="*"):
            _write(read_table(path), target.root / path.relative_to(source.root))


def _write(table: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_table(table, path, float_format=f"%.{DIGITS}g")


if __name__ == "__main__":
    with plain_errors():
        publish(Path("results"))
