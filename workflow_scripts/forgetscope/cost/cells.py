"""The cost of a cell: rehearse its jobs to learn their stacks, then time a typical one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from forgetscope.config.study import Cell, Recipe
from forgetscope.cost.timing import extrapolated, seconds
from forgetscope.data.dataset import Dataset
from forgetscope.learners.building import build_learner
from forgetscope.learners.protocol import StackLearner, TaskData
from forgetscope.planning.plan import Plan
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.scenarios import placed
from forgetscope.tasks.sets import draw
from forgetscope.tasks.task import Order, UnitTask
from forgetscope.training.block import part_of
from forgetscope.training.engine import train_sequences
from forgetscope.training.feed import Feed

# Larger tasks are timed on this many images, and scaled.
TIMED_IMAGES = {"mlp": 16_384, "cnn": 256, "own": 256}


class Rehearsal:
    """A learner that only notes the size of each stack that it is given."""

    def __init__(self, stack_limit: int) -> None:
        self.stack_limit = stack_limit
        self.learned: list[int] = []
        self.tested: list[int] = []
        self.first_fits = 0

    def start(self) -> bool:
        return True

    def learn(self, states: Sequence[bool], task: TaskData) -> list[bool]:
        self.learned.append(len(states))
        self.first_fits += sum(states)
        return [False] * len(states)

    def predict(self, states: Sequence[bool], task: UnitTask, images: Tensor) -> Tensor:
        self.tested.append(len(states))
        return torch.zeros(len(states), 1, len(images))


def blocks_of(plan: Plan, cell: Cell, dataset: Dataset, sets: Iterable[str]) -> list[list[Order]]:
    """The sequences of each job of one seed."""
    blocks = []
    for name in sets:
        arguments = plan.draw(cell.dataset, name, plan.size(cell, name))
        drawn = [
            placed(order, cell.recipe.scenario)
            for order in draw(name, Pool.of(dataset), **arguments)
        ]
        size = plan.block_size(cell, name)
        blocks += [part_of(drawn, size, part) for part in plan.parts(cell, name)]
    return [block for block in blocks if block]


def rehearse(blocks: Sequence[Sequence[Order]], dataset: Dataset, stack_limit: int) -> Rehearsal:
    rehearsal = Rehearsal(stack_limit)
    token = replace(dataset, train=dataset.train.capped(1), test=dataset.test.capped(1))
    for sequences in blocks:
        train_sequences(rehearsal, sequences, Feed(token, torch.device("cpu")))
    return rehearsal


def training_seconds(
    recipe: Recipe, blocks: Sequence[Sequence[Order]], dataset: Dataset, device: torch.device
) -> float:
    """For one seed on one thread, without the jobs' start-up."""
    dataset = dataset.capped(recipe.train_per_class)
    stream = Stream((0,), device)

    def learner_with(epochs: int) -> StackLearner[Any]:
        settings = recipe.learner.model_copy(update={"epochs": epochs})
        shortened = recipe.model_copy(update={"learner": settings})
        return build_learner(shortened, dataset.image_shape, stream)

    epochs = getattr(recipe.learner, "epochs", 1)  # a user's learner is timed on a whole fit
    learner, feed = learner_with(epochs), Feed(dataset, device)
    stacks = rehearse(blocks, dataset, learner.stack_limit)
    first, most = blocks[0][0][0], TIMED_IMAGES[recipe.network.kind]
    whole, images = feed.train(first), feed.test(first)[0][:most]
    task = replace(whole, images=whole.images[:most], labels=whole.labels[:most])
    state = learner_with(1).learn([learner.start()], task)

    def fit(size: int) -> float:
        return extrapolated(lambda some: learner_with(some).learn(state * size, task), epochs)

    def test(size: int) -> float:
        return seconds(lambda: learner.predict(state * size, first, images))

    extra = [1] * stacks.first_fits * recipe.method.plain_first_fit
    share = task.classes / len(dataset.classes)  # of the images, in the average task
    fitting = _total(fit, stacks.learned + extra) * share * len(dataset.train.labels)
    testing = _total(test, stacks.tested) * share * len(dataset.test.labels)
    feeding = len(stacks.learned) * seconds(lambda: feed.train(first))
    return fitting / len(task.labels) + testing / len(images) + feeding


def _total(cost: Callable[[int], float], sizes: Sequence[int]) -> float:
    """A stack's cost is close to linear in its size, so the mean size tells the mean cost."""
    mean = float(np.mean(sizes))
    size = round(mean)
    return cost(size) * (mean / size) * len(sizes)
