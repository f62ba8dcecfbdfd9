"""Rank the methods, and say how sure that is."""

from collections.abc import Sequence
from pathlib import Path

from forgetscope.analysis.hardness import curve_table, measure_table, read_errors
from forgetscope.analysis.standings import Standings
from forgetscope.config.study import Entrant
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.runtime.script import run
from forgetscope.tasks.pool import Pool


@run
def main(
    folder: StudyFolder,
    leaderboard: Path,
    differences: Path,
    variance: Path,
    spread: Path,
    entrants: list[Entrant],
    runs: Sequence[Path] = (),
) -> None:
    errors = read_errors(runs)
    pools = {name: Pool.read(folder, name) for name in errors["dataset"].unique()}
    standings = Standings.of(measure_table(errors, pools), curve_table(errors), entrants)
    for table, path in zip(standings, (leaderboard, differences, variance, spread), strict=True):
        write_table(table, path)
