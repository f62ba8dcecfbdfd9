"""Tasks that are classes of one dataset. A model's score on one is its test error."""

import itertools
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from forgetscope.config.schema import Scenario
from forgetscope.data.dataset import Dataset
from forgetscope.methods.interface.examples import Lesson
from forgetscope.methods.interface.heads import HeadLayout
from forgetscope.methods.interface.monitor import Errors
from forgetscope.methods.interface.stack_learner import StackLearner
from forgetscope.models.table import Table
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.scenarios import placed
from forgetscope.tasks.task import SHARED_HEAD, Order, UnitTask
from forgetscope.training.ahead import Ahead
from forgetscope.training.engine import Scored, Trained
from forgetscope.training.folds import Folds
from forgetscope.training.records import TEST_FOLDS
from forgetscope.training.runs import ERROR, Run
from forgetscope.training.tally import Confusion, Counted, counted

MOST_VALUES = 2**22  # in the images or the scores of a merged test, at once
IN_FOLD = np.eye(TEST_FOLDS, dtype=np.float32)


class ClassTest(NamedTuple):
    """This names one pass over test images: a task's, or with no name those of several tasks."""

    task: UnitTask
    width: int  # of the models' head
    is_ahead: bool = False  # the task is not learned yet, and may have units beyond that width

    def covers(self, task: UnitTask) -> bool:
        is_merged = not self.task.name
        return task.transform == self.task.transform if is_merged else task.as_tested == self.task


class ClassTasks:
    """A run that `tallies` also counts its mistakes by class and by fold."""

    def __init__(
        self,
        dataset: Dataset,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        scenario: Scenario = "task",
        ahead: Ahead | None = None,
        tallies: bool = False,
    ) -> None:
        self.dataset, self.ahead = dataset, ahead or Ahead()
        self.scenario, self.tallies = scenario, tallies
        self.training = Table(dataset.train, device, dtype)
        self.testing = Table(dataset.test, device, dtype)
        self.folds = Folds(dataset.test, scenario)

    def train(self, task: UnitTask) -> Lesson:
        return Lesson(self.training, HeadLayout().grown(task.as_taught))

    def size(self, task: UnitTask) -> int:
        return sum(self.training.sizes(task))

    def test(self, task: UnitTask) -> tuple[Tensor, Tensor]:
        """Return a task's test images, and their output units."""
        rows, labels = self.testing.rows_of(task)
        return self.testing.images_of(task, rows), labels

    def tests(self, learner: StackLearner[Any], learned: Order) -> list[ClassTest]:
        coming = (placed((*learned, task), "domain")[-1] for task in self.ahead.after(learned))
        ahead = [ClassTest(task.as_tested, learned[-1].width, True) for task in coming]
        # So that all linear models take one test, whose images are then gathered only once.
        return [*ahead, *self._of_the_learned(learner, learned, learner.is_linear)]

    def errors_so_far(
        self, learner: StackLearner[Any], learned: Order, states: Sequence[Any]
    ) -> list[Errors]:
        tasks = [task.as_tested for task in learned]
        seen = list(dict.fromkeys([*tasks, *_early_classes(learned)]))
        wrong = np.empty((len(states), len(seen), TEST_FOLDS))
        sizes = np.array([sum(self.testing.sizes(task)) for task in seen])
        widened = tuple(task._replace(width=learned[-1].width) for task in seen)
        for test in self._of_the_learned(learner, widened):
            answers, ranks, are_finite = self._answers(test, learner, states)
            folds = self._folds_of(test)
            for place, task in (pair for pair in enumerate(seen) if test.covers(pair[1])):
                units = dict(zip(task.classes, task.units or itertools.count(), strict=False))
                wanted = np.array([units.get(number, -1) for number in test.task.classes])[ranks]
                rows = np.flatnonzero(wanted >= 0)
                wrong[:, place] = (answers[:, rows] != wanted[rows]) @ IN_FOLD[folds[rows]]
                wrong[np.logical_not(are_finite), place] = np.nan
        places = list(map(seen.index, tasks))
        each = (wrong.sum(axis=2) / sizes)[:, places]
        if self.scenario == "class":  # where every example counts alike
            overall, parts = wrong.sum(axis=(1, 2)) / sizes.sum(), wrong.sum(axis=1) / sizes.sum()
        else:
            overall, parts = each.mean(axis=1), (wrong / sizes[:, None])[:, places].mean(axis=1)
        return list(map(Errors, np.column_stack([overall, each]).tolist(), parts))

    def _of_the_learned(
        self, learner: StackLearner[Any], learned: Order, every_class: bool = False
    ) -> list[ClassTest]:
        if not learner.merges_tests or learned[0].head != SHARED_HEAD:
            return [ClassTest(t.as_tested, learned[-1].width or len(t.classes)) for t in learned]

        def merged(transform: Any) -> ClassTest:
            seen = {n for task in learned if task.transform == transform for n in task.classes}
            classes = tuple(sorted(self.dataset.classes if every_class else seen))
            task = UnitTask("", classes, transform, units=tuple(range(len(classes))))
            return ClassTest(task, learned[-1].width)

        return list(map(merged, dict.fromkeys(task.transform for task in learned)))

    def score(
        self, test: ClassTest, learner: StackLearner[Any], models: Sequence[Trained]
    ) -> list[Scored]:
        def scored(model: Trained, confusion: Confusion) -> Scored:
            if test.is_ahead:
                return Scored({(test.task.name, ERROR): confusion.error(test.task)})
            covered = {place: task for place, task in enumerate(model.tasks) if test.covers(task)}
            errors = {(task.name, ERROR): confusion.error(task) for task in covered.values()}
            if not self.tallies:
                return Scored(errors)
            wrong = partial(confusion.wrong_in_folds, covered)
            folds = self.folds.of_a_test(model.tasks, model.is_last, wrong)
            return Scored(errors, folds, counted(model, list(covered), confusion, self.scenario))

        confusions = self._confusions(test, learner, [model.state for model in models])
        return list(map(scored, models, confusions))

    def completed(self, run: Run, details: Sequence[Sequence[Counted]]) -> Run:
        run = self.ahead.completed(run, self._by_chance)
        if not self.tallies:
            return run
        details = [list(filter(None, step)) for step in details]
        counts = [rows for step in details for test in step for rows in test.at_first]
        counts += [rows for test in details[-1] for rows in test.at_end]
        return run._replace(counts=np.concatenate(counts))

    def _by_chance(self, task: UnitTask) -> float:
        """Return the error of an untrained head, whose units all tie, so that it has to guess."""
        return 1 - 1 / (len(self._labels) or len(task.classes))

    @cached_property
    def _labels(self) -> set[str]:
        return {label for task in Pool.of(self.dataset).tasks for label in task.labels}

    def _confusions(
        self, test: ClassTest, learner: StackLearner[Any], states: Sequence[Any]
    ) -> list[Confusion]:
        (task, width, _), (answers, places, are_finite) = test, self._answers(test, learner, states)
        folds = self._folds_of(test)
        firsts, cells = places * width, len(task.classes) * width
        counts = (np.bincount(firsts + row, minlength=cells).reshape(-1, width) for row in answers)
        rows = {number: row for row, number in enumerate(task.classes)}
        sizes = np.bincount(places, minlength=len(rows)).tolist()
        return [
            Confusion(rows, sizes, matrix, is_finite, places, folds, row)
            for matrix, is_finite, row in zip(counts, are_finite, answers, strict=True)
        ]

    def _folds_of(self, test: ClassTest) -> NDArray[np.intp]:
        return self.folds.of_examples[np.isin(self.dataset.test.labels, test.task.classes)]

    def _answers(
        self, test: ClassTest, learner: StackLearner[Any], states: Sequence[Any]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], list[bool]]:
        """Return the winning units by model and image, the images' classes, and who is sound."""
        (task, width, _), table = test, self.testing
        rows, ranks = table.rows_of(task._replace(units=()))
        size = len(rows) if task.name else MOST_VALUES // max(table.width, width * len(states))
        winners, finite = [], []
        for part in rows.split(max(1, size)):
            scores = learner.predict(states, task, table.images_of(task, part))
            most, units = scores.max(dim=1)
            winners.append(units)
            finite.append(most.isfinite().all(dim=1))
        are_finite = torch.stack(finite).all(dim=0).tolist()
        return torch.cat(winners, dim=1).cpu().numpy(), ranks.cpu().numpy(), are_finite


def _early_classes(learned: Order) -> list[UnitTask]:
    """Return as one more task the classes that a blurry stream has brought before their own."""
    if not learned[-1].is_blurry:
        return []
    own = {number for task in learned for number in task.classes}
    early = {n: unit for task in learned for n, unit, *_ in task.portions if n not in own}
    # A `Learner` finds its head by the name of a task that it has learned.
    return [UnitTask(learned[-1].name, tuple(early), units=tuple(early.values()))] * bool(early)
