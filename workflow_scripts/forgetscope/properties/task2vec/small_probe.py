"""The probe for vectors: one hidden layer, whose Fisher information has a closed form.

With units h = ReLU(Wx + b) and a head z = Vh, the mean over the weights of unit j is

    F_j = mean over x of  [h_j > 0]·mean(x²)·(the variance of V_cj, for c drawn from softmax(z))
"""

import functools
import math
import warnings
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from forgetscope.core.progress import Progress
from forgetscope.data.dataset import Split
from forgetscope.properties.task2vec.distance import Embeddings, Floats
from forgetscope.properties.task2vec.heads import fit_small_head
from forgetscope.runtime.checkpoints import NO_CHECKPOINT, Checkpoint
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import UnitTask

UNITS, STEPS, BATCH_SIZE, WEIGHT_DECAY = 64, 2000, 128, 1


class SmallProbe:
    def __init__(self, train: Split) -> None:
        """Train it to tell all the classes apart."""
        self._scaler = StandardScaler().fit(train.images)
        epochs = math.ceil(STEPS / math.ceil(len(train.labels) / BATCH_SIZE))
        self._network = MLPClassifier(
            [UNITS],
            alpha=WEIGHT_DECAY,
            batch_size=min(BATCH_SIZE, len(train.labels)),
            max_iter=epochs,
            n_iter_no_change=epochs,
            random_state=0,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            self._network.fit(self._scaler.transform(train.images), train.labels)
        self.weight, self.bias = self._network.coefs_[0], self._network.intercepts_[0]

    def accuracy(self, test: Split) -> float:
        return float(self._network.score(self._scaler.transform(test.images), test.labels))

    def inputs(self, vectors: Floats) -> Floats:
        return np.asarray(self._scaler.transform(vectors), dtype=np.float64)

    def embed(
        self,
        data: Split,
        pool: Pool,
        penalty: float,
        label: str,
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> Embeddings:
        """Embed as `exact` does, but with the β at which the average task doubles the prior.

        A fixed β would suit one dataset, and leave another's complexities all near 0.
        """
        information = self.fisher(data, pool.embedded, penalty, label, checkpoint)
        usual = information.mean() * (max(1, pool.cut[1] - 1) if pool.cut else 1)
        prior = np.full_like(information, 1 / np.square(self.weight, dtype=np.float64).mean())
        return Embeddings(prior * (1 + information / (usual or 1)), prior)

    def fisher(
        self,
        data: Split,
        tasks: Sequence[UnitTask],
        penalty: float,
        label: str,
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> Floats:
        @functools.cache
        def seen(part: UnitTask) -> tuple[Floats, Floats]:
            x = self.inputs(part.examples(data).images)
            units = np.maximum(0, x @ self.weight + self.bias)
            return units, (units > 0) * np.square(x).mean(axis=1, keepdims=True)

        rows = np.empty((len(tasks), UNITS))
        done = len(kept := checkpoint.restore(rows[:0]))
        rows[:done] = kept
        progress = Progress(label, len(tasks), "tasks", done)
        for row, task in enumerate(tasks[done:], done):
            units, energies = zip(*map(seen, task.parts), strict=True)
            head = fit_small_head(units, penalty)
            if head.ndim == 1:
                head = np.stack([-head, head]) / 2
            weights = head[:, :-1]
            chances = softmax(np.concatenate(units) @ weights.T + head[:, -1], axis=1)
            variances = chances @ np.square(weights) - np.square(chances @ weights)
            rows[row] = (variances.clip(min=0) * np.concatenate(energies)).mean(axis=0)
            progress.advance()
            checkpoint.offer(rows[: row + 1])
        return rows
