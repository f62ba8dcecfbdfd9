"""A run's mean errors as the parts that come from each fold of the test set.

They show how far other test examples would move the gap between two methods.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from forgetscope.config.schema import Scenario
from forgetscope.data.dataset import Split
from forgetscope.tasks.task import Order
from forgetscope.training.records import TEST_FOLDS

Parts = NDArray[np.float64]  # one for each fold, or NaN if the error is no mean over examples
ByMeasure = Mapping[str, Parts]  # under the names that `table.measures` gives them


class Folds:
    """Each class's test examples are dealt out evenly among the folds."""

    def __init__(self, test: Split, scenario: Scenario) -> None:
        self.of_examples = test.labels.argsort(kind="stable").argsort() % TEST_FOLDS
        self._sizes, self._pools_errors = Counter(test.labels.tolist()), scenario == "class"

    def of_a_test(
        self, learned: Order, is_last: bool, wrong: Callable[[Sequence[float]], Parts]
    ) -> ByMeasure:
        """Return a test's parts. `wrong` sums its mistakes, given a weight for each task."""
        sizes = [sum(self._sizes[number] for number in task.classes) for task in learned]
        firsts = [not task.visit for task in learned]  # a task that recurs counts once
        examples = sum(size * is_first for size, is_first in zip(sizes, firsts, strict=True))
        overall = wrong([is_first / examples for is_first in firsts])
        if not is_last:
            return {"average": overall}
        last = overall if self._pools_errors else wrong([1 / (n * len(sizes)) for n in sizes])
        return {"average": overall, "last": last}


def of_a_run(
    steps: Sequence[Sequence[ByMeasure]], within: Sequence[Parts]
) -> dict[str, list[float]]:
    """Return the parts that are known, from those of each step's tests and of any inside tasks."""
    summed = {
        "last": ([test["last"] for test in steps[-1]], 1),
        "average": ([test["average"] for tests in steps for test in tests], len(steps)),
        "anytime": (list(within), len(within)),
    }
    means = {name: np.sum(each, axis=0) / count for name, (each, count) in summed.items() if each}
    return {name: mean.tolist() for name, mean in means.items() if np.isfinite(mean).all()}
