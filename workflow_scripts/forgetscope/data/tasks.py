"""Unit tasks. A task is named by its class numbers, in the order of its labels: 3v5."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forgetscope.config.schema import Reading
from forgetscope.data.dataset import Dataset, Outline, Split
from forgetscope.errors import UserError, at_key, suggest
from forgetscope.seeding import numpy_stream
from forgetscope.spreadsheets import plain_name


def task_name(classes: Iterable[int]) -> str:
    return "v".join(map(str, classes))


def classes_of(task: str) -> list[int]:
    return [int(number) for number in task.split("v")]


def unit_tasks(classes: Iterable[int]) -> list[str]:
    return [task_name(pair) for pair in itertools.combinations(sorted(classes), 2)]


def choose_tasks(classes: Mapping[int, str], options: Reading) -> list[str] | None:
    """None for all pairs. Else those included, then rounds that each use every class once."""
    with at_key("include_tasks"):
        chosen = dict.fromkeys(parse_task(task, classes) for task in options.include_tasks)
    if math.comb(len(classes), 2) <= options.max_tasks:
        return None
    # The first round is the standard split.
    stream, order = numpy_stream(options.seed, "unit tasks"), sorted(classes)
    while len(chosen) < options.max_tasks:
        for start in range(0, len(order) - 1, 2):
            if len(chosen) < options.max_tasks:
                chosen[task_name(sorted(order[start : start + 2]))] = None
        stream.shuffle(order)
    return sorted(chosen, key=classes_of)


def rows_of(task: str, split: Split) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where the task's images lie, and their labels: 0, 1, ... in the order of its classes."""
    rows, labels = np.nonzero(split.labels[:, None] == np.array(classes_of(task)))
    return np.ascontiguousarray(rows), np.ascontiguousarray(labels)


def task_table(dataset: Dataset) -> pd.DataFrame:
    rows = []
    for task in Pool.of(dataset).tasks:
        row: dict[str, int | str] = {"task": task}
        for label, number in enumerate(classes_of(task)):
            row[f"class_{label}"] = dataset.classes[number]
            row[f"train_{label}"] = dataset.train.size_of(number)
            row[f"test_{label}"] = dataset.test.size_of(number)
        rows.append(row)
    return pd.DataFrame(rows)


class Pool(NamedTuple):
    """What sequences are made of."""

    classes: Mapping[int, str]
    tasks: list[str]

    @classmethod
    def of(cls, data: Dataset | Outline) -> Self:
        return cls(data.classes, data.tasks or unit_tasks(data.classes))

    @classmethod
    def of_table(cls, table: pd.DataFrame) -> Self:
        """From a `task_table`."""
        names = {
            number: row[f"class_{label}"]
            for _, row in table.iterrows()
            for label, number in enumerate(classes_of(row["task"]))
        }
        return cls(dict(sorted(names.items())), list(table["task"]))

    def parse(self, spelled: str) -> str:
        task = parse_task(spelled, self.classes)
        if task not in self.tasks:
            raise UserError(
                f"'{spelled}' is not among the {len(self.tasks)} unit tasks that max_tasks left. "
                "List it in the dataset's include_tasks."
            )
        return task


def parse_task(spelled: str, classes: Mapping[int, str]) -> str:
    """The task that a user means by 3v5, 5/3 or cat/dog."""
    by_number = re.fullmatch(r"(\d+) *[vV] *(\d+)", spelled)
    numbers = {str(number): number for number in classes}
    if not by_number:
        numbers |= {name.casefold(): number for number, name in classes.items()}
        numbers |= {name: number for number, name in classes.items()}
    # A class's name may hold a slash itself, as T-shirt/top does.
    cuts = [(spelled[: m.start()], spelled[m.end() :]) for m in re.finditer("/", spelled)]
    readings = [
        [name if name in numbers else name.casefold() for name in map(plain_name, parts)]
        for parts in ([by_number.groups()] if by_number else cuts)
    ]
    for parts in readings:
        if all(part in numbers for part in parts):
            if numbers[parts[0]] == numbers[parts[1]]:
                raise UserError(f"'{spelled}' pairs a class with itself. Name two different ones.")
            return task_name(sorted(numbers[part] for part in parts))
    if len(readings) != 1:
        raise UserError(
            f"'{spelled}' is not a task. Write two classes, as in 3v5 or cat/dog "
            "(a spreadsheet turns 3/5 into a date)."
        )
    unknown = next(part for part in readings[0] if part not in numbers)
    raise UserError(f"'{spelled}' has no class '{unknown}'. {suggest(unknown, classes.values())}")
