"""The cost of a cell: rehearse its jobs to learn their stacks, then time a few typical ones."""

import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from forgetscope.config.study import Cell, Recipe
from forgetscope.data.dataset import Dataset, Split
from forgetscope.methods.interface.examples import Lesson
from forgetscope.methods.interface.method import Method
from forgetscope.methods.interface.stack_learner import StackLearner
from forgetscope.planning.cost import deep
from forgetscope.planning.cost.language import language_seconds
from forgetscope.planning.cost.streams import Factors
from forgetscope.planning.cost.timing import extrapolated, once, seconds
from forgetscope.planning.plan import Plan
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.scenarios import placed
from forgetscope.tasks.sets import draw
from forgetscope.tasks.task import Order, UnitTask, written
from forgetscope.training.backends.building import build_learner
from forgetscope.training.backends.method_backend import MethodBackend
from forgetscope.training.backends.on_features import FeatureBackend
from forgetscope.training.backends.plain import PlainBackend
from forgetscope.training.block import part_of
from forgetscope.training.class_tasks import ClassTasks
from forgetscope.training.engine import Trained, train_sequences

# Larger tasks are timed on this many images, and scaled.
TIMED_IMAGES, USUAL_TIMED_IMAGES = {"mlp": 4096, "pretrained": 32}, 256
IMAGES_A_PASS = 32
CPU = torch.device("cpu")


class Rehearsal(StackLearner[int]):
    """This notes what a learner is asked to do. A state is its number of tasks."""

    is_seeded = True

    def __init__(self, stack_limit: int, mixes_tasks: bool) -> None:
        self.stack_limit, self.mixes_tasks = stack_limit, mixes_tasks
        # By the place in the sequence: the size of the stack of each fit, and of each class's test.
        self.learned: dict[int, list[int]] = defaultdict(list)
        self.tested: dict[int, list[int]] = defaultdict(list)

    def start(self, stream: Stream | None = None) -> int:
        return 0

    def learn(self, states: Sequence[int], *tasks: Lesson) -> list[int]:
        for place in states:
            self.learned[place].append(len(states))
        return [place + 1 for place in states]

    def predict(self, states: Sequence[int], task: UnitTask, images: Tensor) -> Tensor:
        for count in states:
            self.tested[count - 1] += [len(states)] * len(images)  # which are one a class
        return torch.zeros(len(states), 1, len(images))


def blocks_of(plan: Plan, cell: Cell, dataset: Dataset, sets: Iterable[str]) -> list[list[Order]]:
    """Return the sequences of each job of one seed."""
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


def rehearse(
    blocks: Sequence[Sequence[Order]],
    dataset: Dataset,
    rehearsal: Rehearsal,
    candidates: int = 1,
    is_fresh: bool = False,
) -> Rehearsal:
    """Walk the blocks. Sequences share no fits if each has a fresh seed."""
    token = replace(dataset, train=dataset.train.capped(1), test=dataset.test.capped(1))
    for sequences in blocks:
        streams = [Stream((written(order),), CPU) for order in sequences if is_fresh]
        train_sequences(
            [rehearsal] * candidates, sequences, ClassTasks(token, CPU), streams=streams
        )
    return rehearsal


def cell_seconds(
    cell: Cell,
    set_name: str,
    blocks: Sequence[Sequence[Order]],
    dataset: Dataset,
    device: torch.device,
) -> float:
    """Return the seconds for one seed of a set. A grid's middle candidate stands for all."""
    candidates = cell.candidates
    count = len(candidates) if set_name == "tuning" else 1
    seeding = {"seeding": cell.recipe_for(set_name).seeding}
    middle = candidates[len(candidates) // 2].model_copy(update=seeding)
    return training_seconds(middle, blocks, dataset, device, count)


def training_seconds(
    recipe: Recipe,
    blocks: Sequence[Sequence[Order]],
    dataset: Dataset,
    device: torch.device,
    candidates: int = 1,
) -> float:
    """Return the seconds for one seed on one thread, without the jobs' start-up.

    One sequence is learned briefly. Stacks are timed at up to four of its tasks, since heads and
    memories grow, and the tasks between are interpolated.
    """
    dataset = dataset.capped(recipe.train_per_class)
    order = max(itertools.chain(*blocks), key=len)
    examples = np.mean([sum(map(dataset.train.size_of, task.classes)) for task in order])
    more = Factors.of(recipe, len(dataset.classes), float(examples))
    if recipe.generates:
        return candidates * language_seconds(recipe, blocks, dataset, device, more)
    if recipe.is_deep:
        deep_learner = build_learner(recipe, dataset.image_shape, Stream((0,), device))
        if isinstance(deep_learner, PlainBackend | FeatureBackend):
            return candidates * _deep_seconds(deep_learner, recipe, blocks, dataset, device, more)
    cap = max(
        1, TIMED_IMAGES.get(recipe.network.kind, USUAL_TIMED_IMAGES) // len(order[-1].classes)
    )
    few = replace(dataset.capped(cap), test=dataset.test.capped(cap))
    tasks, epochs = ClassTasks(few, device), getattr(recipe.learner, "epochs", 1)

    def learner_with(some: int) -> StackLearner[Any]:
        """Return a learner with so many epochs. A user's class is timed on whole fits."""
        settings = recipe.learner.model_copy(update={"epochs": some} if epochs > 1 else {})
        training = recipe.training.without("first_task")
        shortened = recipe.model_copy(update={"learner": settings, "training": training})
        return build_learner(shortened, dataset.image_shape, Stream((0,), device))

    learner = learner_with(1)
    is_fresh = recipe.seeding == "fresh" and learner.is_seeded
    together = candidates if isinstance(learner, MethodBackend) else 1
    stacks = Rehearsal(learner.stack_limit, learner.mixes_tasks)
    stacks.merges_tests, stacks.is_linear = learner.merges_tests, learner.is_linear
    rehearse(blocks, dataset, stacks, together, is_fresh)
    # VCL draws its noise once for a stack of one seed, so two seeds take turns in a fresh one.
    seeds = 1 + (is_fresh and not learner.mixes_tasks and learner.stack_limit > 1)
    states = [[learner.start(Stream((seed,), device)) for seed in range(seeds)]]
    for task in order:
        states.append(learner.learn(states[-1], tasks.train(task)))

    def stack_at(place: int, size: int) -> list[Any]:
        return list(itertools.islice(itertools.cycle(states[place]), size))

    def fit(place: int, size: int, uses: float) -> float:
        every = (not place and recipe.training.first_task.epochs) or epochs

        def learn(some: int) -> None:
            stack = list(map(copy.copy, stack_at(place, size)))
            for state in stack:
                if isinstance(state, Method) and every > 1:  # it carries its settings
                    state.epochs = some
            learner_with(some).learn(stack, tasks.train(order[place]))

        return extrapolated(learn, every, uses)

    def test(place: int, size: int, uses: float) -> float:
        """Return the seconds for each class, on its usual number of test images."""
        learned = order[: place + 1]
        last = tasks.tests(learner, learned)[-1]
        models = [Trained(state, learned, False) for state in stack_at(place + 1, size)]
        spent = seconds(lambda: tasks.score(last, learner, models), uses / len(dataset.classes))
        images = sum(tasks.testing.sizes(last.task))
        return spent / images * len(dataset.test.labels) / len(dataset.classes)

    scale = len(dataset.train.labels) / len(few.train.labels)
    each = more.fits * scale * _total(fit, stacks.learned) + more.tests * _total(
        test, stacks.tested
    )
    return each * candidates / together


def _deep_seconds(
    learner: PlainBackend | FeatureBackend,
    recipe: Recipe,
    blocks: Sequence[Sequence[Order]],
    dataset: Dataset,
    device: torch.device,
    more: Factors,
) -> float:
    order = max(itertools.chain(*blocks), key=len)
    places = deep.places_in(blocks, is_shared=recipe.seeding == "shared")
    if isinstance(learner, PlainBackend):
        return deep.method_seconds(learner, order, places, dataset, len(blocks), more)
    images, total, width = deep.some_examples(dataset, IMAGES_A_PASS, device), 0.0, 0
    if learner.frozen:  # whose features have a job of their own
        width += learner.frozen.features(images[:1]).shape[1]
    if first := learner.first:
        width, model = width + first.trunk.features, first.start().model
        total += deep.method_seconds(first, order[:1], places, dataset, len(blocks))
        each = seconds(lambda: model.features(images)) / len(images)
        share = sum(len(task.classes) for task in order[1:]) / len(dataset.classes)
        total += (
            places[0]
            * each
            * (share * deep.size_of(dataset) + len(dataset.train.labels) / len(order))
        )

    def as_vectors(split: Split) -> Split:
        return split._replace(images=Stream((0,), CPU).normal((len(split.labels), width)).numpy())

    vectors = replace(dataset, train=as_vectors(dataset.train), test=as_vectors(dataset.test))
    tasks = ClassTasks(vectors, device)
    train_sequences([learner.method], [order[:1]], tasks)  # the first call imports
    _, spent = once(train_sequences, [learner.method], [order], tasks)
    return total + max(more) * spent * places.total() / len(order)


def _total(cost: Callable[[int, int, float], float], stacks: dict[int, list[int]]) -> float:
    """Return the cost of all the stacks. It is linear in their size, so a mean one is timed."""
    sizes = {place: len(seen) / sum(1 / size for size in seen) for place, seen in stacks.items()}
    timed = sorted({0, min(1, max(stacks)), max(stacks) // 2, max(stacks)})
    uses = sum(1 / size for seen in stacks.values() for size in seen)
    each = [cost(place, round(sizes[place]), uses) / round(sizes[place]) for place in timed]
    return sum(float(np.interp(place, timed, each)) * len(seen) for place, seen in stacks.items())
