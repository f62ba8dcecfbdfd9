"""One run, as a log tells of it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from forgetscope.config.schema import Scenario

Matrix = list[list[float | None]]  # a row after each task. None is an error that was not logged

_QUOTED = r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\""
_ENTRY = re.compile(rf"'([\w-]+)': ({_QUOTED}|[\w.]*\([^()]*\)|\[[^][]*\]|[^,{{}}]*)")


@dataclass
class LoggedRun:
    place: str  # its file, and its line if the file may hold several
    library: str
    errors: Matrix = field(default_factory=list)
    length: int = 0  # it was to have at least so many tasks
    order: list[str] = field(default_factory=list)  # tasks or classes, as written. Empty if unknown
    sizes: list[int] = field(default_factory=list)  # of its tasks, where `order` is of classes
    seed: int | None = None
    measures: dict[str, float] = field(default_factory=dict)  # that the log itself states
    settings: dict[str, str] = field(default_factory=dict)
    scenario: Scenario | None = None
    classifier: str | None = None
    fault: str = ""  # why it cannot be used, even if it is finished
    file: Path = Path()
    remarks: dict[str, str] = field(default_factory=dict)  # a table's other columns, for `where`

    @property
    def learned(self) -> int:
        """The tasks after which it was tested."""
        if self.errors:
            return len(self.errors) - (self.errors[-1][-1] is None)
        return self.length if "final_error" in self.measures else 0

    @property
    def final_error(self) -> float | None:
        last = self.errors[-1] if self.errors else [None]
        known = [error for error in last if error is not None]
        mean = sum(known) / len(known) if len(known) == len(last) else None
        return self.measures.get("final_error", mean)


def triangle(errors: dict[tuple[int, int], float | None]) -> Matrix:
    """From the errors by step and position, from 0. Tests of tasks yet to come are dropped."""
    steps = 1 + max((step for step, _ in errors), default=-1)
    return [[errors.get((step, place)) for place in range(step + 1)] for step in range(steps)]


def error_of(accuracy: float | None, whole: int = 1) -> float | None:
    """`whole` is 100 for percentages. What no accuracy can be, such as NaN, was not measured."""
    is_sound = accuracy is not None and 0 <= accuracy <= whole
    return round(1 - accuracy / whole, 14) if accuracy is not None and is_sound else None


def entries_of(printed: str) -> dict[str, str]:
    """Of a dictionary as Python prints it, each value as text. np.float64(2.5) gives 2.5."""
    return {
        key: re.sub(r"^(?:np|numpy)\.\w+\((.*)\)$", r"\1", value.strip()).strip("'\"")
        for key, value in _ENTRY.findall(printed)
    }


def whole_numbers(printed: str) -> list[int]:
    """Of a list or an array as Python prints it, without the 64 of np.int64(3) or dtype=int64."""
    return list(map(int, re.findall(r"\b\d{1,18}\b", printed)))


def seed_in(settings: dict[str, str]) -> int | None:
    return next(iter(whole_numbers(settings.get("seed", ""))), None)
