"""`forgetscope check`: tries a config and its plug-ins on a few images."""

import copy
import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from forgetscope.config.plugins import UserFile
from forgetscope.config.properties import OwnProperty
from forgetscope.config.study import Recipe
from forgetscope.core.errors import UserError
from forgetscope.core.seeding import numpy_stream
from forgetscope.data.dataset import Dataset, Split
from forgetscope.learners.adapter import OneModel
from forgetscope.learners.building import build_learner
from forgetscope.learners.gradient import GradientLearner
from forgetscope.learners.own_code import culprit
from forgetscope.planning.checks import check
from forgetscope.planning.plan import Plan
from forgetscope.properties.description import scores_of
from forgetscope.properties.space import TaskSpace
from forgetscope.runtime.devices import use_device
from forgetscope.runtime.plugins import blaming
from forgetscope.runtime.streams import Stream
from forgetscope.task2vec.distance import Embeddings
from forgetscope.task2vec.features import Features, uses_small_probe
from forgetscope.task2vec.pretrained import probe_from
from forgetscope.task2vec.probe import FEATURES, FILTERS
from forgetscope.task2vec.small_probe import UNITS
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.scenarios import placed
from forgetscope.tasks.task import Order, written
from forgetscope.training.engine import DivergedError, train_sequences
from forgetscope.training.feed import Feed

IMAGES_PER_CLASS, TASKS = 64, 3


def check_all(plan: Plan) -> Iterator[str]:
    """A line for each thing that works. Raises at the end, with all that does not."""
    torch.set_num_threads(1)  # as in every job
    faults = []
    # A cluster's submitting host has no GPU, whatever the jobs will have.
    device = use_device("cpu" if plan.config.device == "cpu" else "auto")
    for subject, key, trial in _trials(plan, device):
        try:
            yield f"ok      {subject}: {trial()}"
        except UserError as error:
            faults.append(f"{key}: {error}")
            yield f"FAILED  {subject}"
    if faults:
        raise UserError("\n".join(faults))
    yield f"The study '{plan.study.name}' is ready to run."


def _trials(plan: Plan, device: torch.device) -> Iterator[tuple[str, str, Callable[[], str]]]:
    """Each with its subject, and the key in the config that a fault would lie at."""
    if isinstance(plan.probe_weights, UserFile):
        yield "probe", "probe.weights", partial(_try_probe, plan.probe_weights)
    for name in plan.study.datasets:
        dataset = plan.importing(name).read()
        check(plan, name, dataset.outline())
        yield name, name, dataset.outline().summary
        few = replace(dataset.capped(IMAGES_PER_CLASS), test=dataset.test.capped(8))
        for key, own in plan.study.properties[name].items():
            if own:
                yield f"{name}/{key}", f"properties.{key}", partial(_try_property, key, own, few)
        for cell in plan.study.cells:
            if cell.dataset == name:
                trial = partial(_try_cell, cell.recipe, few, device)
                yield f"{cell.setting}/{cell.algorithm}", plan.key_of(cell), trial


def _try_cell(recipe: Recipe, dataset: Dataset, device: torch.device) -> str:
    verdicts = [try_learner(recipe, dataset, device)] if recipe.has_own_code else []
    return "; ".join([*verdicts, path_of(recipe, dataset, device)])


def path_of(recipe: Recipe, dataset: Dataset, device: torch.device) -> str:
    """How the engine will train it, and why."""
    learner = build_learner(recipe, dataset.image_shape, Stream((0,), device))
    alone = "trains one model at a time, since"
    if isinstance(learner, OneModel):
        return f"{alone} a Learner has a loop of its own (a Method would be stacked)"
    if not recipe.method.descends:
        return f"{alone} it is solved and takes no steps"
    if recipe.network.kind == "own":
        return f"{alone} the network is your own"
    if learner.stack_limit == 1:
        return f"{alone} two networks of this size would be no quicker here"
    if not isinstance(learner, GradientLearner):
        return "trains in stacks of the models that learn the same task"
    if recipe.has_own_code:  # only a trial can tell
        tasks, feed = _some_tasks(Pool.of(dataset)), Feed(dataset, device)
        with suppress(DivergedError):  # on so few images that says little
            train_sequences(
                learner, [placed(o, recipe.scenario) for o in (tasks, tasks[::-1])], feed
            )
    if learner.unstacked:
        return f"{alone} {learner.unstacked}"
    return f"trains in stacks of up to {learner.stack_limit} models"


def try_learner(recipe: Recipe, dataset: Dataset, device: torch.device) -> str:
    feed, tasks = Feed(dataset, device), _some_tasks(Pool.of(dataset))

    def run(given: Order, between: Callable[[Any], Any] = copy.copy) -> torch.Tensor:
        learner = build_learner(recipe, dataset.image_shape, Stream((0,), device))
        state, order = learner.start(), placed(given, recipe.scenario)
        for task in order:
            [state] = learner.learn([between(state)], feed.train(task))
        return torch.cat([learner.predict([state], t, feed.test(t)[0]).flatten() for t in order])

    first = run(tasks)
    if not first.isfinite().all():
        raise UserError("its predictions are not finite. Is the learning rate too high?")
    run(tasks[::-1])
    if not torch.equal(first, run(tasks)):
        raise UserError(
            "its results differ for one seed. Keep all state on self, none in the class or the "
            "module, and draw from the global generators of torch, random or numpy.random."
        )
    if not torch.equal(first, run(tasks, _through_a_checkpoint)):
        raise UserError("its results differ after its state is pickled, as in a checkpoint.")
    return "learns, repeats itself, and resumes"


def _some_tasks(pool: Pool) -> Order:
    return (tuple(pool.tasks) or pool.cut_up(pool.classes))[:TASKS]


def _through_a_checkpoint(state: Any) -> Any:
    try:
        torch.save(state, buffer := io.BytesIO())
        return torch.load(io.BytesIO(buffer.getvalue()), weights_only=False)
    except Exception as error:
        raise UserError(
            f"{culprit(state, pickle.dumps)} cannot be saved in a checkpoint ({error}). "
            "Keep no lambdas or local classes in the state."
        ) from None


def _try_property(name: str, own: OwnProperty, dataset: Dataset) -> str:
    """The probe has not run, so a function gets random embeddings and features."""
    pool, stream = Pool.of(dataset), numpy_stream("check")
    if own.source.path.suffix == ".py":
        pool = replace(pool, tasks=pool.tasks[:TASKS])
    width = UNITS if uses_small_probe(dataset.outline()) else FILTERS
    embeddings = Embeddings(*stream.lognormal(size=(2, len(pool.embedded), width)))
    features = dataset.train
    if dataset.kind == "images":
        values = stream.integers(9, size=(len(features.labels), FEATURES), dtype=np.uint8)
        features = Split(values, features.labels)
    space = TaskSpace(pool, embeddings, lambda: dataset.train, Features(features))
    sequences = pd.DataFrame({"set": ["extremes"], "sequence": written(_some_tasks(pool))})
    with blaming(own.source):
        first, second = (scores_of(name, own, space, sequences) for _ in range(2))
        if first.values(sequences["sequence"]) != second.values(sequences["sequence"]):
            raise UserError("its values differ from call to call. Seed any random numbers.")
    return f"a property of {first.over}" if first.over != "sequence" else "a property of sequences"


def _try_probe(weights: UserFile) -> str:
    probe_from(weights.path, 32)
    return "fits ResNet-18"
