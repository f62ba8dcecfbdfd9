"""Properties of a sequence: the numbers that are correlated with its error."""

import itertools
import math
from collections.abc import Callable, Sequence

from forgetscope.task2vec.distance import Embeddings


class TaskSpace:
    """What a property may know of the tasks."""

    def __init__(self, tasks: Sequence[str], embeddings: Embeddings) -> None:
        self.tasks = list(tasks)
        self._rows = {task: row for row, task in enumerate(tasks)}
        self._complexities = embeddings.complexities()
        self._distances = embeddings.distances()

    def complexity(self, task: str) -> float:
        return float(self._complexities[self._rows[task]])

    def distance(self, task: str, other: str) -> float:
        return float(self._distances[self._rows[task], self._rows[other]])


Property = Callable[[Sequence[str], TaskSpace], float]


def total_complexity(sequence: Sequence[str], space: TaskSpace) -> float:
    """Eq. 1. `fsum` gives every order of the same tasks the very same total."""
    return math.fsum(map(space.complexity, sequence))


def sequential_heterogeneity(sequence: Sequence[str], space: TaskSpace) -> float:
    """Eq. 4."""
    return math.fsum(itertools.starmap(space.distance, itertools.pairwise(sequence)))


PROPERTIES: dict[str, Property] = {
    "total_complexity": total_complexity,
    "sequential_heterogeneity": sequential_heterogeneity,
}
