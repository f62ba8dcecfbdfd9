"""Tasks of prompts and targets. A model's score on one is that of the task's metric."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from forgetscope.config.metrics import metric_of
from forgetscope.config.networks import PretrainedNetwork
from forgetscope.config.study import Recipe
from forgetscope.config.training import Adaptation
from forgetscope.core.errors import UserError
from forgetscope.core.extras import require
from forgetscope.data.dataset import Dataset, Split
from forgetscope.data.texts import Text, texts_of
from forgetscope.methods.interface.examples import Lesson
from forgetscope.methods.interface.heads import HeadLayout
from forgetscope.methods.interface.monitor import Errors
from forgetscope.methods.interface.stack_learner import StackLearner
from forgetscope.models.inputs import in_precision
from forgetscope.models.network import Classifier
from forgetscope.models.pretrained.tokens import Tokens
from forgetscope.models.table import Table
from forgetscope.models.trunks import pretrained_of
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import Order, UnitTask
from forgetscope.training.ahead import Ahead
from forgetscope.training.engine import Scored, Trained
from forgetscope.training.folds import Folds, Parts
from forgetscope.training.records import TEST_FOLDS
from forgetscope.training.runs import ERROR, Run
from forgetscope.training.text_metrics import by_a_function, scores_of

MOST_CHOICES = 200
UNKNOWN = np.full(TEST_FOLDS, math.nan)


class TextTasks:
    """A model takes all its tests at once, since to set it up takes a while."""

    def __init__(
        self, dataset: Dataset, recipe: Recipe, device: torch.device, ahead: Ahead
    ) -> None:
        self.dataset, self.recipe, self.device, self.ahead = dataset, recipe, device, ahead
        self.training = Table(dataset.train, device, torch.float32)
        self.folds = Folds(dataset.test, recipe.scenario)
        self._untrained = functools.cache(self._before_training)

    def train(self, task: UnitTask) -> Lesson:
        return Lesson(self.training, HeadLayout().grown(task))

    def size(self, task: UnitTask) -> int:
        return sum(self.training.sizes(task))

    def tests(self, learner: StackLearner[Any], learned: Order) -> list[Order]:
        return [tuple({t.name: t for t in (*learned, *self.ahead.after(learned))}.values())]

    def score(
        self, test: Order, learner: StackLearner[Any], models: Sequence[Trained]
    ) -> list[Scored]:
        def scored(trained: Trained) -> Scored:
            model, learned = trained.state.model, trained.tasks
            found = {task.name: (math.nan, UNKNOWN) for task in test}
            if model.weights.isfinite().all():
                trunk = Classifier(model._network, model.weights).trunk
                found = {task.name: self._tested(trunk, task) for task in test}
            wrong = np.array([found[task.name][1] for task in learned])
            folds = self.folds.of_a_test(learned, True, lambda weights: np.dot(weights, wrong))
            return Scored({(name, ERROR): error for name, (error, _) in found.items()}, folds)

        return list(map(scored, models))

    def errors_so_far(
        self, learner: StackLearner[Any], learned: Order, states: Sequence[Any]
    ) -> list[Errors]:
        models = [Trained(state, learned, False) for state in states]
        results = self.score(tuple({task.name: task for task in learned}.values()), learner, models)
        each = ([result.values[task.name, ERROR] for task in learned] for result in results)
        rows = ([sum(errors) / len(errors), *errors] for errors in each)
        return list(map(Errors, rows, (result.folds["last"] for result in results)))

    def completed(self, run: Run, details: Sequence[Sequence[Any]]) -> Run:
        return self.ahead.completed(run, self._untrained)

    def _tested(self, trunk: Any, task: UnitTask) -> tuple[float, Parts]:
        """Return the error on a task, and the sum of its texts' errors in each fold."""
        metric, texts = metric_of(self.recipe.metrics, task.name), texts_in(self.dataset.test, task)
        with torch.no_grad(), in_precision(self.recipe.training.precision, self.device):
            scores = scores_of(trunk, metric, texts, _targets(self.dataset, task))
        if not isinstance(scores, list):
            return metric.error(scores), UNKNOWN
        folds = self.folds.of_examples[task.rows(self.dataset.test)[0]]
        wrong = np.bincount(folds, list(map(metric.error, scores)), TEST_FOLDS)
        return metric.error(float(np.mean(scores))), wrong.astype(np.float64)

    def _before_training(self, task: UnitTask) -> float:
        network, stream = self.recipe.network, Stream((), self.device)
        assert isinstance(network, PretrainedNetwork)
        loaded = pretrained_of(network, self.recipe.training, stream, self.training.shape, True)
        return self._tested(loaded.trunk(Adaptation()).eval(), task)[0]


def texts_in(split: Split, task: UnitTask) -> list[Text]:
    return texts_of(split.images[task.rows(split)[0]])


def check_metrics(recipe: Recipe, dataset: Dataset) -> None:
    """Refuse a metric that cannot be computed on its task."""
    pool = Pool.of(dataset)
    for task in pool.tasks + pool.watched:
        metric, targets = metric_of(recipe.metrics, task.name), _targets(dataset, task)
        if metric.plugin:
            by_a_function(metric, targets[:8], targets[:8])
        elif metric.name.startswith("rouge"):
            require("torchmetrics")
        elif metric.name == "choices":
            assert isinstance(recipe.network, PretrainedNetwork)
            _check_choices(task.name, targets, Tokens(recipe.network, generates=True))


def _check_choices(task: str, targets: Sequence[str], tokens: Tokens) -> None:
    if not 1 < len(targets) <= MOST_CHOICES:
        raise UserError(
            f"the metric `choices` needs from 2 to {MOST_CHOICES} different targets, but "
            f"{task} has {len(targets):,}. Give it another, such as exact_match or rougeL."
        )
    seen: dict[tuple[int, ...], str] = {}
    for target in targets:
        if (first := seen.setdefault(tokens(Text("", target)).target, target)) != target:
            raise UserError(
                f"{task}'s targets {first!r} and {target!r} are the same tokens to this model, so "
                "it cannot choose between them. Reword them, or if they are cut, raise "
                "max_target_tokens."
            )


def _targets(dataset: Dataset, task: UnitTask) -> list[str]:
    splits = dataset.train, dataset.test
    return sorted({text.target for split in splits for text in texts_in(split, task)})
