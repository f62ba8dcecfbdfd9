"""What is measured while one model learns one task: its costs, and any tests inside the task."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from forgetscope.models import costs

MOST_WAITING = 16  # states, which are then tested as one stack


class Errors(NamedTuple):
    """This holds the result of one test inside a task."""

    values: list[float]  # the error on all that was seen, and then that on each task so far
    folds: NDArray[np.float64]  # the part of the first that comes from each fold of the test set


@dataclass
class Measured(costs.Spent):
    tests: list[Errors] = field(default_factory=list)


class Monitor:
    """A test is due after each of `points` examples, or after that share of a longer training."""

    def __init__(
        self,
        measured: Measured,
        points: Sequence[int],
        size: int,
        score: Callable[[Sequence[Any]], list[Errors]],
        stack_limit: int,
    ) -> None:
        self.measured, self.points, self.size, self._score = measured, points, size, score
        self._limit = min(stack_limit, MOST_WAITING)
        self._waiting: list[tuple[Any, int]] = []  # each state, and how many tests it stands for
        self._taken = len(measured.tests)
        self.has_paused = False  # so the learner offers its states as it trains

    def due(self, trained: ArrayLike, total: int) -> NDArray[np.intp]:
        """Return how many tests are due after so many of all the examples that the fit trains on.

        The last ones are left for the state that the task ends with.
        """
        self.has_paused, done = True, np.asarray(trained)
        passed = np.searchsorted(self.points, done * self.size // total, "right")
        return np.where(done < total, passed, 0)

    def test(self, due: int, state: Callable[[], Any], at_once: bool = False) -> None:
        """Take the first so many tests, unless they are taken, on a state that nothing changes."""
        if due > self._taken:
            with costs.aside(), _keeping_the_generators():
                self._waiting.append((state(), due - self._taken))
                self._taken = due
                if at_once or len(self._waiting) >= self._limit:
                    self.flush()

    def flush(self) -> None:
        if self._waiting:
            states, counts = zip(*self._waiting, strict=True)
            for errors, count in zip(self._score(states), counts, strict=True):
                self.measured.tests += [errors] * count
            self._waiting.clear()


@contextmanager
def _keeping_the_generators() -> Iterator[None]:
    """Put the global generators back, so that a test changes nothing that is learned."""
    python, numpy = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(
        [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    ):
        yield
    random.setstate(python)
    np.random.set_state(numpy)
