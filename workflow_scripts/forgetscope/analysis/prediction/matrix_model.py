"""Predicts an order's final error as the mean of the errors of its classes, or of its tasks.

A run says much more than its final error: it has an error for each task, after each task. All
those of the last few steps are examples here, since an order's beginning is an order too.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy

from forgetscope.analysis.prediction.class_features import OF_THE_GROUPING
from forgetscope.analysis.prediction.memo import NO_MEMO, Memo
from forgetscope.analysis.prediction.order_space import OrderSpace
from forgetscope.analysis.prediction.ridge import GroupRidge
from forgetscope.properties.scores import Rows, chunks
from forgetscope.properties.task2vec.distance import Floats

MOST_CLASSES = 300  # the search takes time in their square
STEPS, FOLDS, ROWS_AT_ONCE = 4, 5, 50
MEAN_WEIGHT = 2  # of a step's mean error, against all its tasks' errors together

# From each piece's age in steps, and its share in each error, to the groups of their features.
Features = Callable[[Any, Any], dict[str, Any]]


class MatrixModel:
    def __init__(
        self,
        space: OrderSpace,
        features: Features,
        rows: Rows,
        errors: Floats,
        weights: Floats,
        memo: Memo = NO_MEMO,
    ) -> None:
        """Fit it to `errors` by row, step and position, with the step's mean last, or NaN.

        `weights` are those of the positions in that mean.
        """
        self._weights = weights
        self._space, self._features = space, features
        self._steps = range(max(0, space.length - STEPS), space.length)
        groups = self._groups(rows[:1])
        self._widths = [group.shape[2] for group in groups.values()]
        self.of_the_grouping = np.repeat([name in OF_THE_GROUPING for name in groups], self._widths)

        known = self._of_the_end(rows)
        self._centre = known.mean(axis=0)
        self._fit = functools.cache(lambda: self._fitted(rows, errors, known - self._centre))
        # `held_out` has each row's score, as the other folds would give it.
        given = rows, errors, weights, known
        self.coefficients, self.held_out = memo("ridge", given, lambda: self._fit()[1:])

    def posterior_draws(self, count: int, stream: np.random.Generator) -> Floats:
        return self._fit()[0].posterior_draws(count, stream)

    def _fitted(
        self, rows: Rows, errors: Floats, centred: Floats
    ) -> tuple[GroupRidge, Floats, Floats]:
        folds = [slice(fold, None, FOLDS) for fold in range(min(FOLDS, len(rows)))]
        products = [self._products(rows[fold], errors[fold]) for fold in folds]
        # A run's steps share most of their noise, so together they count as one.
        examples, every = np.isfinite(errors[:, -1]).sum(), sum(products[1:], products[0])
        ridge, held_out = GroupRidge(every, int(examples), self._widths), np.empty(len(rows))
        for fold, its_products in zip(folds, products, strict=True):
            held_out[fold] = centred[fold] @ ridge.coefficients_on(every - its_products)
        return ridge, ridge.coefficients, held_out

    def features(self, rows: Rows) -> Floats:
        """Return a line for each row, which the coefficients turn into its centred final error."""
        return np.asarray(self._of_the_end(rows) - self._centre)

    def _of_the_end(self, rows: Rows) -> Floats:
        parts = map(self._groups, chunks(rows, len(rows) // ROWS_AT_ONCE))
        return np.vstack([np.dstack(list(part.values()))[:, 0] for part in parts], dtype=float)

    def _groups(self, rows: Rows, step: int | None = None) -> dict[str, Any]:
        """Return the features of each task's error after a step and of their mean.

        With no step, they are those of the final mean alone.
        """
        space, last = self._space, self._steps[-1] if step is None else step
        places = space.places_of_pieces(rows)
        tasks = np.eye(last + 1, space.length + 1, dtype=np.float32)
        mean = np.average(tasks, 0, self._weights[: last + 1]).astype(np.float32)
        tasks = np.vstack([tasks, mean])[-1 if step is None else 0 :]
        sizes = np.bincount([*space.positions, space.length]).astype(np.float32)
        shares = (tasks / sizes)[:, places].swapaxes(0, 1)
        levels = np.kron(np.equal(self._steps, last), tasks)  # one for each step and position
        levels = np.broadcast_to(levels, (len(rows), *levels.shape))
        return {"level": levels} | self._features(last - places, shares)

    def _products(self, rows: Rows, errors: Floats) -> Floats:
        tasks, means = zip(*self._examples(rows, errors), strict=True)
        sparse, dense = scipy.sparse.vstack(tasks), np.vstack(means)
        return np.asarray((sparse.T @ sparse).toarray().T + dense.T @ dense)

    def _examples(self, rows: Rows, errors: Floats) -> Iterator[tuple[Any, Floats]]:
        """Yield a line for each known error: its features, and then the error.

        Those of tasks are mostly zeros, and come apart from those of means.
        """
        for step in self._steps:
            for some in chunks(np.arange(len(rows)), len(rows) // ROWS_AT_ONCE):
                targets = errors[some, step][:, [*range(step + 1), -1], None]
                lines = np.concatenate([*self._groups(rows[some], step).values(), targets], axis=2)
                lines[:, -1] *= np.sqrt(MEAN_WEIGHT * (step + 1))
                tasks, means = (
                    part[np.isfinite(part[..., -1])] for part in np.split(lines, [-1], 1)
                )
                yield scipy.sparse.csr_array(tasks), means
