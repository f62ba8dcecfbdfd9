"""Rank the methods, say how sure that is, and which classes each forgets."""

from collections.abc import Sequence
from pathlib import Path

from forgetscope.analysis.evaluations import run_table
from forgetscope.analysis.forgotten import ClassTotals
from forgetscope.analysis.measures import curves_of, measures_of
from forgetscope.analysis.statistics.learning_curves import curve_table
from forgetscope.analysis.statistics.means import means_table
from forgetscope.analysis.statistics.ranking import RankingTables, sampled_runs
from forgetscope.analysis.statistics.sampling import FoldTotals
from forgetscope.config.study import Entrant, TableLayout
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.runtime.script import run
from forgetscope.tasks.pool import Pool
from forgetscope.training.records import Record, read_record


@run
def main(
    folder: StudyFolder,
    leaderboard: Path,
    differences: Path,
    variance: Path,
    spread: Path,
    forgotten: Path,
    mistakes: Path,
    means: Path,
    learning_curves: Path,
    entrants: list[Entrant],
    layout: TableLayout,
    runs: Sequence[Path] = (),
) -> None:
    classes, folds = ClassTotals(), FoldTotals()

    def read(path: Path) -> Record:
        """Read a record and add it to the totals, so that none is held or read twice."""
        classes.add(record := read_record(path))
        folds.add(record)
        return record

    errors = run_table(map(read, runs))
    pools = {name: Pool.read(folder, name) for name in errors["dataset"].unique()}
    measures, finals = measures_of(errors, pools), curves_of(errors, final_only=True)
    ranked = RankingTables.of(measures, finals, entrants, pools, folds.means("last"))
    compared = sampled_runs(measures, entrants, pools)
    tables = (
        *ranked,
        *classes.tables(pools),
        means_table(compared, ranked.leaderboard, layout, folds),
        curve_table(errors, pools, ranked.leaderboard),
    )
    paths = leaderboard, differences, variance, spread, forgotten, mistakes, means, learning_curves
    for table, path in zip(tables, paths, strict=True):
        write_table(table, path)
