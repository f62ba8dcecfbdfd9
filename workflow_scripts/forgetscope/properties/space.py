"""What a property may know of a task. Test images are no part of it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from forgetscope.data.dataset import Split
from forgetscope.task2vec.distance import Embeddings, Floats, distance
from forgetscope.tasks.pool import Pool

FEATURES_PER_CLASS = 400


@dataclass(frozen=True, eq=False)
class TaskSpace:
    pool: Pool
    embeddings: Embeddings
    train: Callable[[], Split]  # called only if a property looks at images
    features: Split  # with the probe's features of the images, before any task's transform
    metric: Callable[[Floats, Floats], Floats] = field(default=distance)

    @functools.cached_property
    def tasks(self) -> list["TaskInfo"]:
        return [TaskInfo(self, row) for row in range(len(self.pool.tasks))]

    @functools.cached_property
    def distances(self) -> Floats:
        return np.stack([self.metric(row, self.embeddings.tasks) for row in self.embeddings.tasks])

    @functools.cached_property
    def split(self) -> Split:
        return self.train()


class TaskInfo:
    """Its attributes are public: see docs/plugins.md."""

    def __init__(self, space: TaskSpace, row: int) -> None:
        self._space, self._row = space, row
        self._task = space.pool.tasks[row]
        self.name, self.classes = self._task.name, self._task.classes
        self.class_names = tuple(space.pool.classes[number] for number in self.classes)

    @property
    def embedding(self) -> Floats:
        return np.array(self._space.embeddings.tasks[self._row])

    @property
    def prior(self) -> Floats:
        return np.array(self._space.embeddings.priors[self._row])

    @functools.cached_property
    def complexity(self) -> float:
        return float(distance(self.embedding, self.prior))

    def distance(self, other: "TaskInfo") -> float:
        return float(self._space.distances[self._row, other._row])

    @property
    def images(self) -> NDArray[np.float32]:
        return _images(self)

    @property
    def labels(self) -> NDArray[np.intp]:
        return self._task.rows(self._space.split)[1]

    @property
    def features(self) -> Floats:
        rows, _ = self._task.rows(self._space.features)
        return self._space.features.images[rows].astype(np.float64)

    @property
    def feature_labels(self) -> NDArray[np.intp]:
        return self._task.rows(self._space.features)[1]


@functools.lru_cache(maxsize=8)
def _images(task: TaskInfo) -> NDArray[np.float32]:
    images = np.divide(task._task.examples(task._space.split).images, 255, dtype=np.float32)
    images.flags.writeable = False
    return images
