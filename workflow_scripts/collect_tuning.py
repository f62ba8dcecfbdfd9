"""List every candidate of every grid, with its validation error."""

from collections.abc import Sequence
from pathlib import Path

from forgetscope.analysis.tuning import tuning_table
from forgetscope.config.algorithms import Grid
from forgetscope.config.study import Entrant
from forgetscope.core.tables import write_table
from forgetscope.runtime.script import run


@run
def main(tuning: Path, grids: list[tuple[Entrant, Grid]], trials: Sequence[Path] = ()) -> None:
    write_table(tuning_table(grids, trials), tuning)
