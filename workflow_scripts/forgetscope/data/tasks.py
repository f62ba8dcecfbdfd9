"""Unit tasks. A task is named by its class numbers, in the order of its labels: 3v5."""

import itertools
import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forgetscope.data.dataset import Dataset, Split
from forgetscope.errors import UserError, suggest


def task_name(classes: Iterable[int]) -> str:
    return "v".join(map(str, classes))


def classes_of(task: str) -> list[int]:
    return [int(number) for number in task.split("v")]


def unit_tasks(classes: Iterable[int]) -> list[str]:
    return [task_name(pair) for pair in itertools.combinations(sorted(classes), 2)]


def rows_of(task: str, split: Split) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where the task's images lie, and their labels: 0, 1, ... in the order of its classes."""
    rows, labels = np.nonzero(split.labels[:, None] == np.array(classes_of(task)))
    return np.ascontiguousarray(rows), np.ascontiguousarray(labels)


def task_table(dataset: Dataset) -> pd.DataFrame:
    rows = []
    for task in unit_tasks(dataset.classes):
        row: dict[str, int | str] = {"task": task}
        for label, number in enumerate(classes_of(task)):
            row[f"class_{label}"] = dataset.classes[number]
            row[f"train_{label}"] = dataset.train.size_of(number)
            row[f"test_{label}"] = dataset.test.size_of(number)
        rows.append(row)
    return pd.DataFrame(rows)


def class_names(tasks: pd.DataFrame) -> dict[int, str]:
    """The names by class number, from a `task_table`."""
    return {
        number: row[f"class_{label}"]
        for _, row in tasks.iterrows()
        for label, number in enumerate(classes_of(row["task"]))
    }


def parse_task(spelled: str, classes: Mapping[int, str]) -> str:
    """The unit task that a user means by 3v5, 5/3 or cat/dog."""
    numbers = {str(number): number for number in classes}
    numbers |= {name: number for number, name in classes.items()}
    by_number = re.fullmatch(r"(\d+) *[vV] *(\d+)", spelled)
    parts = by_number.groups() if by_number else [part.strip() for part in spelled.split("/")]
    if len(parts) != 2:
        raise UserError(
            f"'{spelled}' is not a task. Write two classes, as in 3v5 or cat/dog "
            "(a spreadsheet turns 3/5 into a date)."
        )
    for part in parts:
        if part not in numbers:
            raise UserError(f"'{spelled}' has no class '{part}'. {suggest(part, numbers)}")
    pair = {numbers[part] for part in parts}
    if len(pair) == 1:
        raise UserError(f"'{spelled}' pairs a class with itself. Name two different classes.")
    return task_name(sorted(pair))
