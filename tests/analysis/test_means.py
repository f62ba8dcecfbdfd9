"""Who is bold in each column of the table for a paper."""

from dataclasses import replace

import numpy as np
import pytest

from forgetscope.analysis.evaluations import run_table
from forgetscope.analysis.measures import curves_of, measures_of
from forgetscope.analysis.statistics.means import means_table
from forgetscope.analysis.statistics.ranking import RankingTables, sampled_runs
from forgetscope.analysis.statistics.sampling import FoldTotals
from forgetscope.config.study import Entrant, TableLayout
from forgetscope.training.records import TEST_FOLDS
from support.helpers import DIGITS, record

ERRORS = {"better": 0.30, "worse": 0.32}
SEQUENCES = ["0v1 2v3", "2v3 0v1", "4v5 0v1"]


@pytest.mark.parametrize(("steady", "erratic"), [("last", "average"), ("average", "last")])
def test_each_column_has_the_margin_of_its_own_folds(steady, erratic):
    def job(name, swing):
        matrices = {tasks: [[ERRORS[name]], [ERRORS[name]] * 2] for tasks in SEQUENCES}
        parts = np.full(TEST_FOLDS, len(SEQUENCES) * ERRORS[name] / TEST_FOLDS)
        by_fold = {steady: parts, erratic: parts + np.resize([swing, -swing], TEST_FOLDS)}
        return record(matrices, algorithm=name, by_fold={m: list(p) for m, p in by_fold.items()})

    records, folds = [job("better", 0), job("worse", 0.02)], FoldTotals()
    for each in records:
        folds.add(each)
    errors = run_table(records)
    pools = {"digits": replace(DIGITS, test_sizes=dict.fromkeys(DIGITS.classes, 100))}
    entrants = [Entrant("a", name, name, "final_error") for name in ERRORS]
    measures = measures_of(errors, pools)
    board = RankingTables.of(measures, curves_of(errors), entrants, pools).leaderboard
    layout = TableLayout([steady, erratic], "sd", "", [("a", n, n, "") for n in ERRORS])
    means = means_table(sampled_runs(measures, entrants, pools), board, layout, folds)
    assert (set(means["unit"]), means["mean"].max()) == ({"percent"}, pytest.approx(70))
    bold = means[means["leads"]].groupby("measure")["algorithm"].agg(list)
    assert dict(bold) == {steady: ["better"], erratic: ["better", "worse"]}
