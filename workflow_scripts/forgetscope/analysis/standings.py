"""The four tables that compare a study's methods. They need no property, and so no probe."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import pandas as pd

from forgetscope.analysis.differences import difference_table
from forgetscope.analysis.hardness import CELL, SEQUENCE
from forgetscope.analysis.leaderboard import PREFIXES, leaderboard_table
from forgetscope.analysis.variance import variance_table
from forgetscope.config.sets import SAMPLED
from forgetscope.config.study import Entrant
from forgetscope.core.paths import StudyFolder
from forgetscope.runtime.provenance import Provenance


class Standings(NamedTuple):
    leaderboard: pd.DataFrame
    differences: pd.DataFrame
    variance: pd.DataFrame
    spread: pd.DataFrame

    @classmethod
    def of(cls, measures: pd.DataFrame, curves: pd.DataFrame, entrants: Iterable[Entrant]) -> Self:
        named = pd.DataFrame(list(entrants), columns=Entrant._fields)
        lacking = {*PREFIXES, "incremental_error"} - set(measures)  # in an earlier release's
        sampled = measures[measures["set"].isin(SAMPLED)].reindex(columns=[*measures, *lacking])
        runs = sampled.merge(named, on=CELL)
        leaderboard = leaderboard_table(runs, curves).reset_index(drop=True)
        spread = runs.groupby(SEQUENCE, sort=False)[list(PREFIXES)].mean().reset_index()
        return cls(leaderboard, difference_table(runs, leaderboard), variance_table(runs), spread)

    @classmethod
    def read(cls, folder: StudyFolder) -> Self:
        """Of an earlier release's results, which lack them, they are worked out."""
        if folder.path("leaderboard").exists():
            return cls(*map(folder.table, cls._fields))
        entrants = (cell.entrant for cell in Provenance.of_study(folder).study.cells)
        return cls.of(folder.table("measures"), folder.table("curves"), entrants)
