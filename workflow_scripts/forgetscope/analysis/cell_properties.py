"""Properties measured with a cell's own learner, on reserved seeds and held-out training images."""

from dataclasses import dataclass, field

import pandas as pd

from forgetscope.data.tasks import classes_of
from forgetscope.sequences.scores import Scorebook, tabulate


@dataclass
class Trials:
    """A task's validation errors."""

    name: str
    alone: float
    learned_after: dict[str, float] = field(default_factory=dict)
    tested_after: dict[str, float] = field(default_factory=dict)


def single_task_error(task: Trials) -> float:
    return task.alone


def transfer(earlier: Trials, later: Trials) -> float:
    """How much less error a task is learned with, for coming after the other."""
    return later.alone - later.learned_after[earlier.name]


def interference(earlier: Trials, later: Trials) -> float:
    """How much a task's error rises when the other is learned after it."""
    return earlier.tested_after[later.name] - earlier.alone


PROPERTIES = {
    function.__name__: function for function in (single_task_error, transfer, interference)
}


def cell_scores(curves: pd.DataFrame, names: list[str]) -> Scorebook:
    """From the curves of every task alone, or of every ordered pair."""
    alone = curves[curves["step"] == 1].groupby("task")["error"].mean()
    tasks = {name: Trials(name, alone[name]) for name in sorted(alone.index, key=classes_of)}
    second = curves[curves["step"] == 2]
    for sequence, task, error in zip(
        second["sequence"], second["task"], second["error"], strict=True
    ):
        earlier, later = sequence.split()
        if task == later:
            tasks[later].learned_after[earlier] = error
        else:
            tasks[earlier].tested_after[later] = error
    return Scorebook({name: tabulate(PROPERTIES[name], [*tasks.values()], 0) for name in names})
