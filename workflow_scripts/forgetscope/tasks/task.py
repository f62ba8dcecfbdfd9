"""A task, and a sequence of them. To all but the pool, a task's name is only a key."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forgetscope.data.dataset import Split


class UnitTask(NamedTuple):
    name: str  # with no space in it
    classes: tuple[int, ...]  # their numbers, in the order of the task's labels
    transform: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray  # of a batch of images

    def rows(self, split: Split) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where its images lie, and their labels."""
        rows, labels = np.nonzero(split.labels[:, None] == np.array(self.classes))
        return np.ascontiguousarray(rows), np.ascontiguousarray(labels)

    def examples(self, split: Split) -> Split:
        """Its images as bytes, with the labels 0, 1, …"""
        rows, labels = self.rows(split)
        return Split(self.transform(split.images[rows]), labels)

    @property
    def parts(self) -> list["UnitTask"]:
        """Each of its classes alone. Tasks that have the same part can share the work on it."""
        return [UnitTask("", (number,), self.transform) for number in self.classes]


Order = tuple[UnitTask, ...]


def written(order: Iterable[UnitTask]) -> str:
    """As tables hold a sequence."""
    return " ".join(task.name for task in order)


def names_in(sequence: str) -> list[str]:
    return sequence.split()


def lengths(sequences: pd.Series) -> pd.Series:
    return sequences.map({text: len(names_in(text)) for text in sequences.unique()})
