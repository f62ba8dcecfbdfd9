"""A run is rows of tests. The matrix of errors in errors.json is one view of it."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forgetscope.tasks.task import Order
from forgetscope.training.records import FOLDED, TEST_FOLDS, ClassCounts, Costs, RecordedRun

ERROR = "error"  # what every task's score is kept as
ErrorMatrix = list[list[float]]  # row i: the test errors on the tasks up to i, after task i
Counts = NDArray[np.int32]  # rows of a class, what is counted, and the count
# What is counted is one of these, or else the number of a class that examples were taken for.
KINDS = {"tested": -3, "wrong_at_first": -2, "wrong_at_end": -1}
MOST_TAKEN_FOR = 20  # for each class, or a record would grow with the square of the classes


class Score(NamedTuple):
    """A score says how the model did on one task, at one point of a run."""

    step: int  # tasks begun
    examples: int  # that those tasks have brought for training
    task: str
    metric: str
    value: float  # NaN once the model has diverged


class Run(NamedTuple):
    """This holds what was measured as one sequence was learned under one seed."""

    tasks: list[str]
    scores: list[Score]
    counts: Counts | None = None  # which only tasks of classes have
    by_fold: Mapping[str, Sequence[float]] = {}  # as errors.json has it
    within: Sequence[Sequence[float]] = ()  # as errors.json has them, but NaN once it has diverged
    costs: Costs | None = None

    @classmethod
    def of_matrix(cls, order: Order, errors: ErrorMatrix, train: Mapping[int, int]) -> Self:
        """Return the run with these errors. `train` has each class's number of examples."""
        names = [task.name for task in order]
        seen = itertools.accumulate(sum(train[n] for n in task.classes) for task in order)
        scores = [
            Score(step, examples, task, ERROR, error)
            for step, (examples, row) in enumerate(zip(seen, errors, strict=True), 1)
            for task, error in dict(zip(names, row, strict=False)).items()
        ]
        return cls(names, scores)

    @property
    def errors(self) -> ErrorMatrix:
        """Return the last error that was measured in each step, on each task so far."""
        last = {(s.step, s.task): s.value for s in self.scores if s.metric == ERROR}
        steps = range(1, len(self.tasks) + 1)
        return [[last[step, task] for task in self.tasks[:step]] for step in steps]

    @property
    def has_diverged(self) -> bool:
        return any(math.isnan(score.value) for score in self.scores)

    def recorded(self, worst: float | None = 1.0) -> RecordedRun:
        """Return it as errors.json has it, where a diverged model has the `worst` error, if any."""
        errors = self.errors
        sound = list(itertools.takewhile(lambda row: not any(map(math.isnan, row)), errors))
        rows: list[list[float | None]] = [[*row] for row in sound]
        rows += [[worst] * len(row) for row in errors[len(sound) :]]
        ahead: dict[str, dict[int, float]] = defaultdict(dict)
        for step, _, task, _, error in self.scores:
            if task not in self.tasks[:step] and not math.isnan(error):
                ahead[task][step] = error
        return RecordedRun(
            tasks=self.tasks,
            errors=rows,
            diverged=len(sound) < len(errors),
            ahead=ahead,
            within=[[worst if math.isnan(e) else round(e, 8) for e in row] for row in self.within],
            examples=list({s.step: s.examples for s in self.scores if s.step}.values()),
            costs=self.costs,
        )


def summed_counts(runs: Sequence[Run]) -> dict[int, ClassCounts]:
    """Return each class's counts over all the runs, or nothing if any run lacks them."""
    known = [run.counts for run in runs if run.counts is not None]
    if not known or len(known) < len(runs):
        return {}
    rows = pd.DataFrame(np.concatenate(known), columns=["number", "kind", "count"], dtype=np.int64)
    sums = rows.groupby(["number", "kind"], as_index=False).sum()
    by_class: dict[int, dict[int, int]] = defaultdict(dict)
    for number, kind, count in sums.sort_values(
        ["number", "count"], ascending=[True, False]
    ).values:
        by_class[int(number)][int(kind)] = int(count)
    return {
        number: ClassCounts(
            **{name: counts.pop(kind) for name, kind in KINDS.items()},
            taken_for=dict(itertools.islice(counts.items(), MOST_TAKEN_FOR)),
        )
        for number, counts in by_class.items()
    }


def summed_folds(runs: Sequence[Run]) -> dict[str, list[float]]:
    """Return the sums of the parts that all the runs have. One that diverged adds nothing."""
    sound, sums = [run.by_fold for run in runs if not run.has_diverged], {}
    for name in FOLDED:
        if all(name in parts for parts in sound):
            total = np.reshape([parts[name] for parts in sound], (-1, TEST_FOLDS)).sum(axis=0)
            sums[name] = [round(part, 9) for part in total.tolist()]
    return sums
