"""Counts a model's mistakes on tasks of classes: by task, by class, and by fold of the test set."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forgetscope.config.schema import Scenario
from forgetscope.data.dataset import Split
from forgetscope.tasks.task import Order, UnitTask
from forgetscope.training.engine import Trained
from forgetscope.training.records import TEST_FOLDS
from forgetscope.training.runs import KINDS, Counts


class Confusion(NamedTuple):
    """This holds one model's answers in one test."""

    classes: dict[int, int]  # the row of each
    sizes: list[int]  # by row, its number of examples
    matrix: NDArray[np.int64]  # counts by class and unit
    is_finite: bool  # or else the model has diverged
    # By example: its class's place among the classes, its fold, and the unit that won.
    ranks: NDArray[np.int64]
    folds: NDArray[np.intp]
    units: NDArray[np.int64]

    def of(self, task: UnitTask) -> NDArray[np.int64]:
        """Return a copy of the rows of a task's classes."""
        return self.matrix.take([self.classes[number] for number in task.classes], axis=0)

    def error(self, task: UnitTask) -> float:
        if not self.is_finite:
            return math.nan
        total, right, width = 0, 0, self.matrix.shape[1]
        for number, unit in zip(task.classes, task.units or itertools.count(), strict=False):
            total += self.sizes[row := self.classes[number]]
            right += self.matrix.item(row, unit) if unit < width else 0
        return (total - right) / total

    def wrong_in_folds(self, tasks: Sequence[UnitTask], weights: Sequence[float]) -> NDArray[Any]:
        """Add up the mistakes in each fold, with a weight for those of each task."""
        costs = np.zeros(self.matrix.shape)  # by class and unit
        for task, weight in zip(tasks, weights, strict=True):
            rows = [self.classes[number] for number in task.classes]
            costs[rows] += weight
            costs[rows, task.units or range(len(rows))] -= weight
        return np.bincount(self.folds, costs[self.ranks, self.units], TEST_FOLDS)


class Counted(NamedTuple):
    """This holds what a test adds to the runs through its model, and to those that end there."""

    at_first: list[Counts]
    at_end: list[Counts]
    folds: NDArray[np.float64] = np.zeros(TEST_FOLDS)


class Tally:
    """A class counts once for each place in a sequence whose task has it."""

    def __init__(self, scenario: Scenario, test: Split) -> None:
        self.scenario, self.sizes = scenario, Counter(test.labels.tolist())

    def count(self, model: Trained, places: list[int], confusion: Confusion) -> Counted:
        """Count a model's answers in a test that covers the tasks at these places."""
        _, learned, is_last = model
        newest, at_first, at_end = len(learned) - 1, [], []
        for place in (place for place in places if is_last or place == newest):
            task = learned[place]
            numbers, mistakes = np.array(task.classes), confusion.of(task)
            tested = mistakes.sum(axis=1)
            mistakes[range(len(numbers)), task.units or range(len(numbers))] = 0
            wrong = mistakes.sum(axis=1) if confusion.is_finite else tested
            if place == newest:
                at_first.append(_rows(numbers, KINDS["wrong_at_first"], wrong))
            if is_last:
                at_end.append(_rows(numbers, KINDS["tested"], tested))
                at_end.append(_rows(numbers, KINDS["wrong_at_end"], wrong))
            if is_last and self.scenario == "class" and confusion.is_finite:  # a unit is a class
                rows, units = mistakes.nonzero()
                taken_for = _classes_by_unit(learned)[units]
                at_end.append(_rows(numbers[rows], taken_for, mistakes[rows, units]))
        if not is_last:
            return Counted(at_first, at_end)
        tasks, weights = [learned[place] for place in places], self._weights(learned)[places]
        return Counted(at_first, at_end, confusion.wrong_in_folds(tasks, weights.tolist()))

    def _weights(self, learned: Order) -> NDArray[np.float64]:
        """Return the share that an example of each task has in the ranked measure."""
        sizes = [sum(self.sizes[number] for number in task.classes) for task in learned]
        if self.scenario == "class":  # every example counts alike, and a task that recurs once
            firsts = [not task.visit for task in learned]
            return np.asarray(np.divide(firsts, np.dot(firsts, sizes)))
        return np.asarray(1 / np.multiply(sizes, len(learned)))


def _rows(numbers: NDArray[np.int64], kinds: ArrayLike, counts: ArrayLike) -> Counts:
    rows = np.empty((len(numbers), 3), np.int32)
    rows[:, 0], rows[:, 1], rows[:, 2] = numbers, kinds, counts
    return rows


def _classes_by_unit(learned: Order) -> NDArray[np.int64]:
    arrived = {u: n for task in learned for u, n in zip(task.units, task.classes, strict=True)}
    return np.array([arrived[unit] for unit in range(len(arrived))])
