"""The embedding of a task of any k classes, from those of all the pairs of classes.

The Fisher information of a softmax is a sum over pairs of classes, and each image is in k − 1 of
them. So a task adds k − 1 times as much to the prior as its average pair does.
"""

import functools
from collections.abc import Iterable

import numpy as np
import scipy
from numpy.typing import NDArray

from forgetscope.properties.task2vec.distance import Embeddings, Floats
from forgetscope.tasks.task import UnitTask

Members = NDArray[np.intp]  # a row for each task, of its classes' places among all the classes

_pairs_among = functools.cache(np.triu_indices)


def places_of(task: UnitTask, classes: Iterable[int]) -> Members:
    return np.searchsorted(list(classes), task.classes)


class Composer:
    """This holds the embeddings of all pairs of classes, from which it composes any task's."""

    def __init__(self, classes: Iterable[int], pairs: Embeddings) -> None:
        self.classes, self.pairs = list(classes), pairs
        self._has_one_prior = bool((pairs.priors == pairs.priors[0]).all())
        self._rows = self.by_two_classes(np.arange(len(pairs.tasks)))

    def by_two_classes(self, values: NDArray) -> NDArray:  # type: ignore[type-arg]
        """Return a value for each pair as a square table with zeros on its diagonal."""
        return np.asarray(scipy.spatial.distance.squareform(values))

    def embeddings(self, members: Members) -> Embeddings:
        (count, size), (tasks, priors) = members.shape, self.pairs
        if size == 1:  # there is nothing to learn
            trivial = np.tile(priors.mean(axis=0), (count, 1))
            return Embeddings(trivial, trivial)
        first, second = _pairs_among(size, 1)
        rows = self._rows[members[:, first], members[:, second]].ravel()
        averaging = scipy.sparse.csr_array(
            (np.full(len(rows), 1 / len(first)), rows, len(first) * np.arange(count + 1)),
            shape=(count, len(tasks)),
        )
        mean: Floats = averaging @ tasks
        prior = (
            np.broadcast_to(priors[0], mean.shape) if self._has_one_prior else averaging @ priors
        )
        # A variational fit can leave a filter below its prior, which is no information.
        return Embeddings(mean + (size - 2) * (mean - prior).clip(min=0), prior)

    def complexity(self, task: UnitTask) -> float:
        return float(self.embeddings(places_of(task, self.classes)[None]).complexities()[0])
