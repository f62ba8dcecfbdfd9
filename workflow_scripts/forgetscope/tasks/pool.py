"""The tasks of a dataset. Only this module knows that 3v5 means the classes 3 and 5."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from forgetscope.core.errors import UserError, at_key, suggest
from forgetscope.core.spreadsheets import plain_name
from forgetscope.data.dataset import Dataset, Outline
from forgetscope.tasks.task import Order, UnitTask, names_in


def task_of(classes: Iterable[int]) -> UnitTask:
    numbers = tuple(classes)
    return UnitTask("v".join(map(str, numbers)), numbers)


def every_pair(classes: Iterable[int]) -> list[UnitTask]:
    return list(map(task_of, itertools.combinations(sorted(classes), 2)))


def printed(sequence: str) -> str:
    """'0v1 2v3' as the paper prints it."""
    return ", ".join(name.replace("v", "/") for name in names_in(sequence))


def _stored(name: str) -> UnitTask:
    return task_of(map(int, name.split("v")))


@dataclass(frozen=True)
class Pool:
    """What sequences are made of."""

    classes: Mapping[int, str]
    tasks: list[UnitTask]

    @classmethod
    def of(cls, data: Dataset | Outline) -> Self:
        return cls(data.classes, list(map(_stored, data.tasks or [])) or every_pair(data.classes))

    @classmethod
    def of_table(cls, table: pd.DataFrame) -> Self:
        tasks = list(map(_stored, table["task"]))
        names = {
            number: row[f"class_{label}"]
            for task, row in zip(tasks, table.to_dict("records"), strict=True)
            for label, number in enumerate(task.classes)
        }
        return cls(dict(sorted(names.items())), tasks)

    def table(self, dataset: Dataset) -> pd.DataFrame:
        rows = []
        for task in self.tasks:
            row: dict[str, int | str] = {"task": task.name}
            for label, number in enumerate(task.classes):
                row[f"class_{label}"] = self.classes[number]
                row[f"train_{label}"] = dataset.train.size_of(number)
                row[f"test_{label}"] = dataset.test.size_of(number)
            rows.append(row)
        return pd.DataFrame(rows)

    @cached_property
    def named(self) -> dict[str, UnitTask]:
        return {task.name: task for task in self.tasks}

    def order(self, sequence: str) -> Order:
        """From one of our tables."""
        return tuple(self.named[name] for name in names_in(sequence))

    def parse_order(self, spelled: Sequence[str], key: str) -> Order:
        """From what a user wrote at this key."""
        with at_key(key):
            order = tuple(map(self.parse, spelled))
            if not order:
                raise UserError("it has no tasks. Add some, or remove it.")
            for text, task in zip(spelled, order, strict=True):
                if task.name not in self.named:
                    raise UserError(
                        f"'{text}' is not among the {len(self.tasks)} unit tasks that max_tasks "
                        "left. List it in the dataset's include_tasks."
                    )
                if order.count(task) > 1:
                    raise UserError(f"the task {task.name} occurs twice. Remove one.")
        return order

    def parse(self, spelled: str) -> UnitTask:
        """The task that a user means by 3v5, 5/3 or cat/dog, whether the pool holds it or not."""
        by_number = re.fullmatch(r"(\d+) *[vV] *(\d+)", spelled)
        numbers = {str(number): number for number in self.classes}
        if not by_number:
            numbers |= {name.casefold(): number for number, name in self.classes.items()}
            numbers |= {name: number for number, name in self.classes.items()}
        # A class's name may hold a slash itself, as T-shirt/top does.
        cuts = [(spelled[: m.start()], spelled[m.end() :]) for m in re.finditer("/", spelled)]
        readings = [
            [name if name in numbers else name.casefold() for name in map(plain_name, parts)]
            for parts in ([by_number.groups()] if by_number else cuts)
        ]
        for parts in readings:
            if all(part in numbers for part in parts):
                if numbers[parts[0]] == numbers[parts[1]]:
                    raise UserError(
                        f"'{spelled}' pairs a class with itself. Name two different ones."
                    )
                return task_of(sorted(numbers[part] for part in parts))
        if len(readings) != 1:
            raise UserError(
                f"'{spelled}' is not a task. Write two classes, as in 3v5 or cat/dog "
                "(a spreadsheet turns 3/5 into a date)."
            )
        unknown = next(part for part in readings[0] if part not in numbers)
        fix = suggest(unknown, self.classes.values())
        raise UserError(f"'{spelled}' has no class '{unknown}'. {fix}")
