"""Properties measured with a cell's own learner, on reserved seeds and held-out training images."""

from dataclasses import dataclass, field

import pandas as pd

from forgetscope.properties.scores import Scorebook, tabulate
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import names_in


@dataclass(eq=False)
class Trials:
    """A task's validation errors."""

    alone: float
    learned_after: dict["Trials", float] = field(default_factory=dict)
    tested_after: dict["Trials", float] = field(default_factory=dict)


def single_task_error(task: Trials) -> float:
    return task.alone


def transfer(earlier: Trials, later: Trials) -> float:
    """How much less error a task is learned with, for coming after the other."""
    return later.alone - later.learned_after[earlier]


def interference(earlier: Trials, later: Trials) -> float:
    """How much a task's error rises when the other is learned after it."""
    return earlier.tested_after[later] - earlier.alone


PROPERTIES = {f.__name__: f for f in (single_task_error, transfer, interference)}


def measure_cell(curves: pd.DataFrame, pool: Pool, names: list[str]) -> Scorebook:
    """From the curves of every task alone, or of every ordered pair."""
    alone = curves[curves["step"] == 1].groupby("task")["error"].mean()
    tasks = {name: Trials(alone[name]) for name in pool.named}
    second = curves[curves["step"] == 2]
    for sequence, position, error in second[["sequence", "position", "error"]].to_numpy():
        earlier, later = (tasks[name] for name in names_in(sequence))
        if position == 2:
            later.learned_after[earlier] = error
        else:
            earlier.tested_after[later] = error
    return Scorebook({n: tabulate(PROPERTIES[n], pool, [*tasks.values()], 0) for n in names})
