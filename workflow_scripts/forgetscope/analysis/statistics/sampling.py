"""How far the gap between two methods would move with other test examples."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from forgetscope.analysis.statistics.estimates import Variance
from forgetscope.properties.task2vec.distance import Floats
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import names_in
from forgetscope.training.records import FOLDED, Record

USUAL_SIZE = 10_000  # as MNIST's and CIFAR's, for other programs' runs that do not state theirs

CellAndSet = tuple[str, str, str]  # a cell and a set


class FoldTotals:
    """This sums each cell's errors over its jobs, by measure and by fold of the test set."""

    def __init__(self) -> None:
        self._sums: dict[str, dict[CellAndSet, Floats]] = defaultdict(dict)
        self._runs: Counter[CellAndSet] = Counter()

    def add(self, record: Record) -> None:
        group = record.setting, record.algorithm, record.set
        self._runs[group] += len(record.sequences)
        for measure in FOLDED if record.sequences else ():
            parts = np.array(record.by_fold.get(measure, np.nan))
            self._sums[measure][group] = self._sums[measure].get(group, 0) + parts

    def means(self, measure: str) -> dict[CellAndSet, Floats]:
        """Return each fold's part of the measure's mean, where every job recorded it."""
        sums = self._sums[measure].items()
        return {g: total / self._runs[g] for g, total in sums if np.isfinite(total).all()}


def measured(first: Floats, second: Floats) -> Variance:
    """Return the gap's variance from two methods' folds, in which shared mistakes cancel."""
    gaps = first - second
    return Variance.of(np.square(gaps - gaps.mean()).sum() * len(gaps), len(gaps) - 1)


def binomial(errors: Iterable[float], examples: float) -> Variance:
    """Return the gap's variance if the methods err independently, which is the cautious guess."""
    return Variance(sum(error * (1 - error) for error in errors) / examples, np.inf)


def examples_in(pool: Pool, sequences: Iterable[str], measure: str) -> float:
    """Return how many equally weighted test examples the sequences' mean error is worth."""
    weights: dict[int, float] = dict.fromkeys(pool.test_sizes, 0)
    sizes = pool.test_sizes
    for sequence in sequences:
        for task in map(pool.task, names_in(sequence)):
            size = sum(sizes[number] for number in task.classes)
            for number in task.classes or sizes:  # an unknown task may hold any class
                weights[number] += 1 / size if measure == "final_error" and size else 1
    each, counts = np.array(list(weights.values())), np.array(list(sizes.values()))
    return float((each @ counts) ** 2 / (each**2 @ counts))
