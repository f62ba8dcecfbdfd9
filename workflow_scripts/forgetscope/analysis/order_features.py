"""What the model of orders knows of one: groups of features, each with a line for each row."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forgetscope.analysis.order_space import OrderSpace
from forgetscope.properties.scores import Rows
from forgetscope.task2vec.distance import Floats

MOST_PAIRED = 30  # more pieces have too many pairs to learn
MOST_CONFUSED = 300  # classes. The search takes time in their square
PLACES = 12  # in a longer order, the middle tasks share them
# The groups that no reordering of the tasks changes.
OF_THE_GROUPING = ("together", "confusion within tasks", "confusion at one rank")


SHARPNESS = 8  # of the soft maximum that finds a class's nearest rival


class Kinship(NamedTuple):
    """What the data say of each two classes, by their numbers."""

    likeness: pd.DataFrame
    confusion: pd.DataFrame


class OrderFeatures:
    def __init__(self, space: OrderSpace, kinship: Kinship | None = None) -> None:
        self.space, self._has_data = space, False
        if kinship and space.regroups and len(space.pieces) <= MOST_CONFUSED:
            likeness, confusion = (t.loc[space.pieces, space.pieces].to_numpy("f") for t in kinship)
            others = 1 - np.eye(len(likeness), dtype=np.float32)
            self._rivalry = np.exp(SHARPNESS * likeness) * others
            self._roots = np.sqrt(confusion * others)  # so that rare mistakes count too
            self._hardness, self._has_data = 1 - confusion.diagonal(), True
        middle = np.linspace(2, PLACES - 4, max(0, space.length - 6), endpoint=False).astype(int)
        places = [0, 1, *middle, *range(PLACES - 4, PLACES)]
        self._places = np.eye(PLACES)[places] if space.length > PLACES else np.eye(space.length)

    def __call__(self, rows: Rows) -> dict[str, Floats]:
        space, rows = self.space, rows[:, : len(self.space.positions)]
        grid = np.zeros((len(rows), len(space.pieces), space.length), np.float32)
        cells = (np.arange(len(rows))[:, None] * len(space.pieces) + rows) * space.length
        np.add.at(grid.reshape(-1), (cells + space.positions).ravel(), np.float32(1))  # may recur
        features = _of_pieces(grid) | (self._of_data(grid, rows) if self._has_data else {})
        return {
            name: own.reshape(len(rows), math.prod(own.shape[1:])).astype(float)
            for name, own in features.items()
        }

    def _of_data(self, grid: Any, rows: Rows) -> dict[str, Floats]:
        """These were chosen with replay on Banking77's vectors, where the rivals say most."""
        (count, classes, length), places = grid.shape, self._places
        members = np.ascontiguousarray(grid.mT)  # by row, task and class

        def towards(table: Floats) -> Any:
            """One product for all the rows is many times quicker than one for each."""
            return (members.reshape(-1, classes) @ table).reshape(members.shape)

        # From each position on to the end: how near each class's nearest rival is.
        onward = np.triu(np.ones((length, length), np.float32))
        rivals = np.log1p(onward @ towards(self._rivalry))
        is_earlier = (1 - onward) @ members
        left = onward @ np.bincount(self.space.positions).astype(np.float32)
        rivals -= np.log1p(left[:, None] * self._rivalry.mean(axis=0))  # about what is usual
        by_tasks, position = towards(self._roots) @ grid, np.arange(length) - (length - 1) / 2
        features = {
            "last but one": members[:, -2:-1],
            "at either end": grid @ position**2,
            "rivals by place": places.T @ (rivals @ grid) @ places,
            "rivals of earlier classes": (rivals * is_earlier).sum(axis=2),
            "rivals of later classes": (rivals * (1 - is_earlier)).sum(axis=2),
            "uneven rivals": np.square(rivals).sum(axis=2),
            "confusion within tasks": np.trace(by_tasks, axis1=1, axis2=2),
            "confusion by place": places.T @ _without_the_mean_within(by_tasks) @ places,
            "hardness by place": self._hardness @ grid @ places,
        }
        if len(set(np.bincount(self.space.positions))) == 1:  # under `domain`, a rank is a label
            ranked = np.sort(rows.reshape(count, length, len(self.space.positions) // length))
            aligned = self._roots[ranked[:, :, None], ranked[:, None]].sum(axis=3)
            features["confusion at one rank"] = aligned.sum(axis=(1, 2))
            features["confusion at one rank, by place"] = places.T @ aligned @ places
        return features


def _without_the_mean_within(by_tasks: Floats) -> Floats:
    """That has a group of its own."""
    mean = np.trace(by_tasks, axis1=1, axis2=2) / by_tasks.shape[1]
    return np.asarray(by_tasks - mean[:, None, None] * np.eye(by_tasks.shape[1]))


def _of_pieces(grid: Any) -> dict[str, Floats]:
    """These were chosen on replay methods with Fashion-MNIST.

    There, a term for each piece at each position, or for each pair of neighbours, only did harm.
    """
    position = np.arange(grid.shape[2], dtype=np.float32)
    features = {
        "present": grid @ np.ones_like(position),
        "first": grid[:, :, 0],
        "last": grid[:, :, -1],
        "lateness": grid @ (position - position.mean()),
    }
    if grid.shape[1] > MOST_PAIRED:
        return features
    gap = position - position[:, None]
    return features | {
        "precedence": grid @ (gap > 0) @ grid.mT,
        "distance": grid @ np.abs(gap) @ grid.mT,
        "together": grid @ grid.mT,
        "lateness, given the last": features["last"][:, :, None] * features["lateness"][:, None],
    }
