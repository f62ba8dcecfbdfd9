"""Measuring a dataset's properties, and the tables that describe its sequences and tasks."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from forgetscope.config.properties import OF_THE_PAPER, OwnProperty, Properties
from forgetscope.config.sets import SETS
from forgetscope.core.errors import at_key
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import read_table
from forgetscope.data.dataset import Dataset, Split
from forgetscope.properties import built_in
from forgetscope.properties.own_files import read_embeddings, read_scores
from forgetscope.properties.relabelling import relabelled_values
from forgetscope.properties.scores import Scorebook, Scores, tabulate
from forgetscope.properties.space import TaskSpace
from forgetscope.runtime.plugins import blaming, member_of
from forgetscope.task2vec.distance import Embeddings, cosine_distance, distance
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import lengths


def space_in(folder: StudyFolder, dataset: str, cap: int | None, variant: str = "") -> TaskSpace:
    def path(kind: str, variant: str = "") -> Path:
        return folder.existing(kind, dataset=dataset, variant=variant)

    with np.load(path("features")) as stored:
        features = Split(stored["features"], stored["labels"])
    return TaskSpace(
        Pool.of_table(read_table(path("tasks"))),
        Embeddings(*(np.load(path(kind, variant)) for kind in ("embeddings", "priors"))),
        lambda: Dataset.load(path("images")).capped(cap).train,
        features,
    )


def measure(
    properties: Properties, spaces: Mapping[str, TaskSpace], sequences: pd.DataFrame
) -> Scorebook:
    """`spaces` holds the study's embeddings under "", and those to compare under their suffixes."""
    length = lengths(sequences["sequence"])
    longest, book = int(length.max()), Scorebook()
    for name, own in properties.items():
        with at_key(f"properties.{name}"), blaming(own.source if own else None):
            book[name] = scores_of(name, own, spaces[""], longest)
            if book[name].over == "sequence":  # so that its table holds all that will be asked
                book.describe(sequences)
                for (set_name, _), alike in sequences.groupby(["set", length]):
                    if SETS[str(set_name)].correlated:
                        relabelled_values(book[name], book.rows(alike["sequence"]))
    for suffix in filter(None, spaces):
        for name in OF_THE_PAPER:
            book[name + suffix] = scores_of(name, None, spaces[suffix], longest)
    return book


def scores_of(name: str, own: OwnProperty | None, space: TaskSpace, longest: int) -> Scores:
    if own is None:
        return tabulate(getattr(built_in, name), space.pool, space.tasks, longest)
    if own.measure:
        metric = distance if own.priors else cosine_distance
        theirs = replace(space, embeddings=read_embeddings(own, space.pool), metric=metric)
        return scores_of(own.measure, None, theirs, longest)
    if own.source.path.suffix == ".py":
        return tabulate(
            member_of(own.source, own.source.name or name), space.pool, space.tasks, longest
        )
    return read_scores(own.source.unchanged(), name, space.pool)


def all_orders(orders: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat([own.assign(set=name) for name, own in orders.items()], ignore_index=True)
    return table[["set", "sequence", "label"]]


def distance_table(space: TaskSpace) -> pd.DataFrame:
    """One row a task: its classes' names, C(t), and its distance to every task."""
    return pd.DataFrame(
        {"task": task.name, "name": "/".join(task.class_names), "complexity": task.complexity}
        | {other.name: task.distance(other) for other in space.tasks}
        for task in space.tasks
    )
