"""Counts a model's mistakes on tasks of classes: by task, by class, and by fold of the test set."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forgetscope.config.schema import Scenario
from forgetscope.tasks.task import Order, UnitTask
from forgetscope.training.engine import Trained
from forgetscope.training.folds import Parts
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

    def wrong_in_folds(self, tasks: Mapping[int, UnitTask], weights: Sequence[float]) -> Parts:
        """Add up the mistakes in each fold. The tasks and their weights go by their places."""
        costs = np.zeros(self.matrix.shape)  # by class and unit
        of_classes = np.zeros(len(costs))
        for place, task in tasks.items():
            for number, unit in zip(task.classes, task.units or itertools.count(), strict=False):
                of_classes[row := self.classes[number]] += weights[place]
                costs[row, unit] -= weights[place]
        costs += of_classes[:, None]
        each = costs.take(self.ranks * self.matrix.shape[1] + self.units)
        return np.bincount(self.folds, each, TEST_FOLDS).astype(np.float64, copy=False)


class Counted(NamedTuple):
    """This holds what a test adds to the runs through its model, and to those that end there."""

    at_first: list[Counts]
    at_end: list[Counts]


def counted(model: Trained, places: list[int], confusion: Confusion, scenario: Scenario) -> Counted:
    """Count a model's answers in a test, once for each of these places whose task has the class."""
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
        if is_last and scenario == "class" and confusion.is_finite:  # a unit is a class
            rows, units = mistakes.nonzero()
            taken_for = _classes_by_unit(learned)[units]
            at_end.append(_rows(numbers[rows], taken_for, mistakes[rows, units]))
    return Counted(at_first, at_end)


def _rows(numbers: NDArray[np.int64], kinds: ArrayLike, counts: ArrayLike) -> Counts:
    rows = np.empty((len(numbers), 3), np.int32)
    rows[:, 0], rows[:, 1], rows[:, 2] = numbers, kinds, counts
    return rows


def _classes_by_unit(learned: Order) -> NDArray[np.int64]:
    arrived = {u: n for task in learned for u, n in zip(task.units, task.classes, strict=True)}
    return np.array([arrived[unit] for unit in range(len(arrived))])
