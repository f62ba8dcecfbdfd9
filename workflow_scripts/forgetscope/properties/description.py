"""Measuring a dataset's properties, and the tables that describe its sequences and tasks."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from forgetscope.config.properties import OF_THE_PAPER, OwnProperty, Properties
from forgetscope.config.sets import SETS
from forgetscope.core.errors import at_key
from forgetscope.core.paths import StudyFolder
from forgetscope.data.dataset import Dataset
from forgetscope.properties.evaluation import Formula, compose, tabulate
from forgetscope.properties.formulas import built_in_formulas, user_formula
from forgetscope.properties.own_classes import class_formula
from forgetscope.properties.own_files import read_embeddings, read_scores
from forgetscope.properties.relabelling import COMPOSED_BUILT_IN, COMPOSED_FOR_A_USER, null_of
from forgetscope.properties.scores import CLASS_KINDS, PropertySet, Scores, name_of, parameters_of
from forgetscope.properties.space import TaskSpace
from forgetscope.properties.task2vec.composition import places_of
from forgetscope.properties.task2vec.distance import Embeddings, cosine_distance, distance
from forgetscope.properties.task2vec.features import Features
from forgetscope.runtime.plugins import blaming, member_of
from forgetscope.runtime.threads import job_threads
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import lengths


def space_in(folder: StudyFolder, dataset: str, cap: int | None, variant: str = "") -> TaskSpace:
    def path(kind: str, variant: str = "") -> Path:
        return folder.existing(kind, dataset=dataset, variant=variant)

    return TaskSpace(
        Pool.read(folder, dataset),
        Embeddings(*(np.load(path(kind, variant)) for kind in ("embeddings", "priors"))),
        lambda: Dataset.load(path("images")).capped(cap).train,
        Features.load(path("features")),
    )


def measure(
    properties: Properties,
    spaces: Mapping[str, TaskSpace],
    sequences: pd.DataFrame,
    repeats: bool = False,
) -> PropertySet:
    """Return a dataset's properties.

    `spaces` holds the study's embeddings under "", and those to compare under their suffixes.
    """
    built_in = built_in_formulas((name for name in properties if not properties[name]), spaces[""])
    found = _evaluated(built_in, spaces[""], sequences, repeats, threads=job_threads())
    for name, users in properties.items():
        if users:
            with at_key(f"properties.{name}"), blaming(users.source):
                found[name] = scores_of(name, users, spaces[""], sequences, repeats)
    found = {name: found[name] for name in properties}
    for suffix, space in spaces.items():
        if suffix:
            compared = _evaluated(built_in_formulas(OF_THE_PAPER, space), space, sequences, repeats)
            found |= {name + suffix: scores for name, scores in compared.items()}
    return PropertySet(found)


def scores_of(
    name: str, users: OwnProperty, space: TaskSpace, sequences: pd.DataFrame, repeats: bool = False
) -> Scores:
    """Return a user's property, from their embeddings, their function or their CSV."""
    if users.measure:
        metric = distance if users.priors else cosine_distance
        space = replace(space, embeddings=read_embeddings(users, space.pool), metric=metric)
        formulas = built_in_formulas([users.measure], space)
        return _evaluated(formulas, space, sequences, repeats)[users.measure]
    if users.source.path.suffix == ".py":
        function = member_of(users.source, users.source.name or name)
        return of_function(function, space, sequences, repeats)
    return read_scores(users.source.unchanged(), name, space.pool, repeats)


def of_function(
    function: Callable[..., Any], space: TaskSpace, sequences: pd.DataFrame, repeats: bool
) -> Scores:
    """Return the property that a user's function of tasks or of classes defines."""
    if parameters_of(function) in CLASS_KINDS:
        formula, count = class_formula(function, space, _longest(sequences)), COMPOSED_BUILT_IN
    else:
        formula, count = user_formula(function), COMPOSED_FOR_A_USER
    [scores] = _evaluated({name_of(function): formula}, space, sequences, repeats, count).values()
    if scores.over == "sequence":  # so that its table holds all that will be asked
        groups = sequences.groupby(["set", lengths(sequences["sequence"])])["sequence"]
        for (set_name, _), alike in groups:
            scores.values(alike)
            if SETS[str(set_name)].correlated and space.pool.lists_all(alike):
                deque(null_of(scores, alike)[1], maxlen=0)
    return scores


def _evaluated(
    formulas: Mapping[str, Formula],
    space: TaskSpace,
    sequences: pd.DataFrame,
    repeats: bool,
    relabellings: int = COMPOSED_BUILT_IN,
    threads: int = 1,
) -> dict[str, Scores]:
    pool, longest, width = space.pool, _longest(sequences), space.embeddings.tasks.shape[1]
    listed = {task.name: task for task in space.tasks}
    terms = {
        name: tabulate(formula, listed, longest, repeats) for name, formula in formulas.items()
    }
    composed = compose(formulas, space.unlisted, pool, sequences, relabellings, width, threads)
    return {name: Scores(f.over, pool, terms[name], composed[name]) for name, f in formulas.items()}


def _longest(sequences: pd.DataFrame) -> int:
    return int(lengths(sequences["sequence"]).max())


def all_orders(orders: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the sets' tables of orders as one, with a column `set`."""
    table = pd.concat([one.assign(set=name) for name, one in orders.items()], ignore_index=True)
    return table[["set", "sequence", "label"]]


def distance_table(space: TaskSpace) -> pd.DataFrame:
    """Return a row for each task, with its classes' names, C(t), and its distance to every task.

    Where no tasks are listed, they are those of the standard class order.
    """
    is_named = space.pool.is_named
    tasks = space.tasks or [
        space.unlisted(places_of(task, space.pool.classes)[None]).relabellings[0]
        for task in space.pool.standard
    ]
    return pd.DataFrame(
        {"task": task.name, "name": task.name if is_named else "/".join(task.class_names)}
        | {"complexity": task.complexity}
        | {other.name: task.distance(other) for other in tasks}
        for task in tasks
    )
