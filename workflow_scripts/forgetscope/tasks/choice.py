"""Which pairs of classes become unit tasks, where there are too many to take them all."""

import math
from dataclasses import replace

from forgetscope.config.datasets import Reading, TaskSettings
from forgetscope.core.errors import at_key
from forgetscope.core.seeding import numpy_stream
from forgetscope.data.dataset import Dataset
from forgetscope.tasks.pool import Pool, task_of


def with_tasks(dataset: Dataset, options: Reading, tasks: TaskSettings | None, key: str) -> Dataset:
    """The tasks that are to be included, and then rounds that each use every class once."""
    with at_key(f"{key}.include_tasks"):
        chosen = set(map(Pool(dataset.classes, []).parse, options.include_tasks))
    if math.comb(len(dataset.classes), 2) <= options.max_tasks:
        return dataset
    # The first round is the standard split.
    stream, order = numpy_stream(options.seed, "unit tasks"), sorted(dataset.classes)
    while len(chosen) < options.max_tasks:
        for start in range(0, len(order) - 1, 2):
            if len(chosen) < options.max_tasks:
                chosen.add(task_of(sorted(order[start : start + 2])))
        stream.shuffle(order)
    return replace(dataset, tasks=[task.name for task in sorted(chosen, key=lambda t: t.classes)])
