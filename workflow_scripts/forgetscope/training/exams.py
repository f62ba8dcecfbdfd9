"""Testing a stack of models. An exam is one or more tasks whose images are scored in one pass."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from forgetscope.learners.protocol import StackLearner, State
from forgetscope.tasks.task import UnitTask
from forgetscope.training.feed import Feed

Exam = tuple[UnitTask, ...]

MOST_VALUES = 2**21  # in the images of an exam of several tasks


def exams(tasks: Sequence[UnitTask], together: bool, feed: Feed) -> Iterator[Exam]:
    """Tasks can go `together` where they share a head and a transform."""
    distinct = {task.name: task.as_tested for task in tasks}
    ordered = [distinct[name] for name in sorted(distinct)]
    for _, group in itertools.groupby(ordered, key=lambda task: (task.head, task.transform)):
        alike = tuple(group)
        values = sum(feed.testing.sizes(alike[0])) * feed.testing.width
        size = max(1, MOST_VALUES // values) if together else 1
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def marker(
    learner: StackLearner[State], exam: Exam, feed: Feed
) -> Callable[[Sequence[State]], list[dict[str, float]]]:
    """It gives each model's error rates by task, which are NaN if the model diverged."""
    images, labels = feed.test(*exam)
    sizes = np.array([sum(feed.testing.sizes(task)) for task in exam])

    def mark(states: Sequence[State]) -> list[dict[str, float]]:
        scores = learner.predict(states, exam[0], images)
        wrong = (scores.max(dim=1).indices != labels).cpu().numpy()
        rates = np.add.reduceat(wrong, sizes.cumsum() - sizes, axis=1, dtype=np.int64) / sizes
        extremes = scores.amin(dim=(1, 2)).isfinite() & scores.amax(dim=(1, 2)).isfinite()
        rates[~extremes.cpu().numpy()] = math.nan
        return [dict(zip((task.name for task in exam), own, strict=True)) for own in rates.tolist()]

    return mark
