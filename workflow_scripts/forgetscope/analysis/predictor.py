"""Predicts a sequence's final error from its properties, by ridge regression.

It predicts each task's final error and averages them, so a sequence of five is five examples. The
target is the error's square root, which evens out the noise of easy and hard tasks.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forgetscope.analysis.statistics import FEWEST_SEQUENCES
from forgetscope.errors import UserError
from forgetscope.sequences.scores import Rows, Scorebook
from forgetscope.task2vec.distance import Floats

PENALTIES = np.logspace(-1, 4, 21)
VALUES_AT_ONCE = 2**22


class Predictor:
    def __init__(self, book: Scorebook, curves: pd.DataFrame, offsets: bool = True) -> None:
        """`curves` are one cell's, on sequences of one length.

        With `offsets`, each task also gets a term of its own, for what no property says of it. That
        term is zero for a task that never occurs in `curves`.
        """
        if curves["sequence"].nunique() < FEWEST_SEQUENCES:
            raise UserError(f"the predictor needs {FEWEST_SEQUENCES} or more `random` sequences.")
        final = curves[curves["step"] == curves["step"].max()]
        errors = final.pivot(index="sequence", columns="position", values="error")
        self.book, self.offsets, rows = book, offsets, book.rows(errors.index)
        self.length = rows.shape[1]
        described = np.stack(list(_features(book, rows)), axis=-1)
        self._mean, spread = described.mean(axis=(0, 1)), described.std(axis=(0, 1))
        self._spread = np.where(spread > 1e-9 * np.abs(self._mean), spread, np.inf)
        design = self._design(rows)
        self._weights, self._intercept, self._noise = _ridge(
            design.reshape(rows.size, -1), np.sqrt(errors.to_numpy()).ravel()
        )

    def __call__(self, rows: Rows) -> Floats:
        parts = np.array_split(rows, 1 + rows.size * len(self._weights) // VALUES_AT_ONCE)
        roots = np.concatenate([self._design(part) @ self._weights for part in parts])
        # The mean of a square exceeds the square of the mean by the variance.
        return np.asarray(
            np.square((roots + self._intercept).clip(0, 1)).mean(axis=1) + self._noise
        )

    def _design(self, rows: Rows) -> Floats:
        described = (
            np.stack(list(_features(self.book, rows)), axis=-1) - self._mean
        ) / self._spread
        if not self.offsets:
            return np.asarray(described)
        which = rows[..., None] == np.arange(len(self.book.tasks))
        is_first = (np.arange(rows.shape[1]) == 0)[:, None]
        return np.concatenate([described, which, which & is_first], axis=-1)


def _features(book: Scorebook, rows: Rows) -> Iterator[Floats]:
    """Each by sequence and position. Properties of positions or of whole sequences give none."""
    length = rows.shape[1]
    position = np.broadcast_to(np.arange(length, dtype=np.float64), rows.shape)
    is_first, before = position == 0, np.triu(np.ones((length, length)), 1)
    mean_before = before / np.maximum(1, np.arange(length))
    yield from (position, is_first.astype(np.float64))
    for scores in book.values():
        if scores.over == "tasks":
            own = scores.grid[rows]
            yield from (
                own,
                own * is_first,
                own * position,
                own[:, :1] * ~is_first,
                own @ mean_before,
            )
        elif scores.over in ("neighbours", "pairs"):
            between = scores.grid[rows[:, :, None], rows[:, None, :]]  # by two positions
            yield between[:, 0] * ~is_first
            yield (between * mean_before).sum(axis=1)
            yield (between * before).sum(axis=2)


def _ridge(design: Floats, targets: Floats) -> tuple[Floats, float, float]:
    """Weights, intercept and leave-one-out squared error, at the penalty where that is least."""
    centre, centred = design.mean(axis=0), targets - targets.mean()
    left, values, right = np.linalg.svd(design - centre, full_matrices=False)
    projected = left.T @ centred

    def left_out(penalty: float) -> float:
        kept = values**2 / (values**2 + penalty)
        leverage = np.square(left) @ kept + 1 / len(targets)
        return float(np.square((centred - left @ (kept * projected)) / (1 - leverage)).mean())

    best = min(PENALTIES, key=left_out)
    weights = right.T @ (values / (values**2 + best) * projected)
    return weights, float(targets.mean() - centre @ weights), left_out(best)
