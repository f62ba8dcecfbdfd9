"""What `forgetscope check` tries on a study's datasets."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch

from forgetscope.commands.trials import TASKS, some_tasks, try_cell, try_language_model
from forgetscope.config.plugins import UserFile
from forgetscope.config.properties import OwnProperty
from forgetscope.config.study import Cell, Recipe
from forgetscope.core.errors import UserError
from forgetscope.core.seeding import numpy_stream
from forgetscope.data.dataset import Dataset, Split
from forgetscope.planning.checks import check
from forgetscope.planning.external import check_numbering
from forgetscope.planning.plan import Plan
from forgetscope.planning.size import check_memory
from forgetscope.properties.description import scores_of
from forgetscope.properties.space import TaskSpace
from forgetscope.properties.task2vec.distance import Embeddings
from forgetscope.properties.task2vec.features import Features, uses_small_probe
from forgetscope.properties.task2vec.pretrained import probe_from
from forgetscope.properties.task2vec.probe import FEATURES, FILTERS
from forgetscope.properties.task2vec.small_probe import UNITS
from forgetscope.report.advice import cut_texts
from forgetscope.runtime.devices import use_device
from forgetscope.runtime.plugins import blaming
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import written
from forgetscope.training.truncation import truncation_table

IMAGES_PER_CLASS = 64


def trials_on_data(
    plan: Plan, try_outside: Callable[[Plan, Cell, Pool], str]
) -> Iterator[tuple[str, str, Callable[[], str]]]:
    """Yield each trial after its subject and its key. `try_outside` takes other programs' cells."""
    torch.set_num_threads(1)  # as in most jobs
    # A cluster's submitting host has no GPU, whatever the jobs will have.
    device = use_device("cpu" if plan.config.device == "cpu" else "auto")
    if isinstance(plan.probe_weights, UserFile):
        yield "probe", "probe.weights", partial(_try_probe, plan.probe_weights)
    for name in plan.study.datasets:
        dataset = plan.importing(name).read()
        check(plan, name, dataset.outline())
        check_memory(plan, name, dataset.outline())
        check_numbering(plan.study, name, dataset.classes)
        cap = plan.study.datasets[name].train_per_class
        yield name, name, partial(dataset.outline().summary, cap)
        few = replace(dataset.capped(IMAGES_PER_CLASS), test=dataset.test.capped(8))
        for key, users in plan.study.properties[name].items():
            if users:
                yield f"{name}/{key}", f"properties.{key}", partial(_try_property, key, users, few)
        for cell in plan.study.cells:
            if cell.dataset == name:
                trial = partial(try_cell, cell.recipe, few, device, cell.tune)
                if cell.recipe.generates:
                    trial = partial(try_language_model, cell.recipe, dataset, device)
                if not cell.is_ours:
                    trial = partial(try_outside, plan, cell, Pool.of(dataset))
                yield f"{cell.setting}/{cell.algorithm}", plan.key_of(cell), trial
        for recipe, setting in _tokenised(plan, name, dataset):
            yield setting, setting, partial(_try_tokens, recipe, dataset, setting)


def _tokenised(plan: Plan, name: str, dataset: Dataset) -> list[tuple[Recipe, str]]:
    cells = (cell for cell in plan.tokenised if cell.dataset == name and dataset.kind == "text")
    return [(cell.recipe, cell.setting) for cell in cells]


def _try_tokens(recipe: Recipe, dataset: Dataset, setting: str) -> str:
    table = truncation_table(setting, recipe, dataset)
    return " ".join(cut_texts(table)) or "no text is cut to fit the model"


def _try_property(name: str, users: OwnProperty, dataset: Dataset) -> str:
    """Try a user's property, on random embeddings and features since no probe has run."""
    pool, stream = Pool.of(dataset), numpy_stream("check")
    if users.source.path.suffix == ".py":
        pool = replace(pool, tasks=pool.tasks[:TASKS])
    width = UNITS if uses_small_probe(dataset.outline()) else FILTERS
    embeddings = Embeddings(*stream.lognormal(size=(2, len(pool.embedded), width)))
    features = dataset.train
    if dataset.kind == "images":
        values = stream.integers(9, size=(len(features.labels), FEATURES), dtype=np.uint8)
        features = Split(values, features.labels)
    space = TaskSpace(pool, embeddings, lambda: dataset.train, Features(features))
    sequences = pd.DataFrame({"set": ["extremes"], "sequence": written(some_tasks(pool))})
    with blaming(users.source):
        first, second = (scores_of(name, users, space, sequences) for _ in range(2))
        if first.values(sequences["sequence"]) != second.values(sequences["sequence"]):
            raise UserError("its values differ from call to call. Seed any random numbers.")
    return f"a property of {first.over}" if first.over != "sequence" else "a property of sequences"


def _try_probe(weights: UserFile) -> str:
    probe_from(weights.path, 32)
    return "fits ResNet-18"
