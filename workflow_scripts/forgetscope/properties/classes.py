"""What the probe's features say of each two classes. A table has the classes in rising order."""

import functools

import numpy as np
import scipy

from forgetscope.data.dataset import Split
from forgetscope.task2vec.distance import Floats

SHARPNESS = np.logspace(-1, 3, 25)  # per typical squared distance


class ClassTables:
    def __init__(self, features: Split) -> None:
        self.examples = np.asarray(features.images[:], dtype=np.float64)
        _, self.labels, self.counts = np.unique(
            features.labels, return_inverse=True, return_counts=True
        )
        self.means = self.by_class(self.examples)

    def by_class(self, values: Floats) -> Floats:
        """The mean over each class's examples."""
        return np.stack([values[self.labels == c].mean(axis=0) for c in range(len(self.counts))])

    @functools.cached_property
    def likeness(self) -> Floats:
        """The cosine of two classes' means, about the mean of all."""
        centred = self.means - self.means.mean(axis=0)
        directions = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
        return np.asarray(directions @ directions.T)

    @functools.cached_property
    def scores(self) -> Floats:
        """Each example's log-probability of each class, by its distance to the class's mean.

        An example is left out of its own mean. The softmax is as sharp as fits the labels best.
        """
        each, counts = (np.arange(len(self.labels)), self.labels), self.counts[self.labels]
        squares = np.square(self.examples).sum(axis=1)[:, None] + np.square(self.means).sum(axis=1)
        distances = squares - 2 * self.examples @ self.means.T
        distances[each] *= np.square(counts / (counts - 1).clip(1))
        distances /= max(distances.mean(), 1e-12)
        softened = (scipy.special.log_softmax(-own * distances, axis=1) for own in SHARPNESS)
        return np.asarray(max(softened, key=lambda scores: scores[each].mean()))

    @functools.cached_property
    def confusion(self) -> Floats:
        """The chance that an example of the row's class is taken for the column's."""
        return self.by_class(np.exp(self.scores))
