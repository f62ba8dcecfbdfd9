"""errors.json: what one training job measured, and what produced it."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from forgetscope.config.metrics import Metric
from forgetscope.config.section import optional
from forgetscope.core.checksums import DamagedError
from forgetscope.core.paths import BLOCK, FILES
from forgetscope.core.storage import check_format

TEST_FOLDS = 20
FOLDED = "last", "average", "anytime"  # the measures that are means over the test examples


class Block(BaseModel):
    """A block is one cell and one seed, on one part of a set."""

    setting: str
    algorithm: str
    dataset: str
    set: str
    seed: int
    part: int

    @property
    def name(self) -> str:
        return BLOCK.format_map(vars(self))


@dataclass(frozen=True)
class Costs:
    """This holds what one run took. docs/guides/comparing.md defines each figure."""

    train_seconds: float = field(compare=False)  # which no two runs share
    train_flops: int
    memory_mb: float
    trained_parameters: int


COSTS = [each.name for each in fields(Costs)]


class RecordedRun(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    tasks: list[str]
    errors: list[list[float | None]]
    # Its loss stopped being finite. Every error from there on is 1, or none if it has no bound.
    diverged: bool = Field(default=False, exclude_if=lambda diverged: not diverged)
    # Format 2, of other programs' runs, has these. It may lack some `errors`, or all.
    seed: int | None = Field(default=None, exclude_if=lambda seed: seed is None)
    measures: dict[str, float] = Field(default={}, exclude_if=lambda measures: not measures)
    # Format 3. By task, and then by step from 0: the errors on tasks that were not learned by then.
    ahead: dict[str, dict[NonNegativeInt, float]] = optional({})
    # Each test inside a task: the examples so far, the error on all that was seen, and each task's.
    within: list[list[float | None]] = optional([])
    # Only our own runs have these.
    examples: list[int] = optional([])  # that the tasks so far have brought, by step
    costs: Costs | None = optional()

    def is_possible(self, is_share: bool = True) -> bool:
        """Say whether it has, after each task, an error for that and for each one before it."""
        is_triangle = list(map(len, self.errors)) == list(range(1, len(self.tasks) + 1))
        known = [[error for error in row if error is not None] or [0] for row in self.errors]
        is_in_range = not is_share or all(min(row) >= 0 and max(row) <= 1 for row in known)
        is_summed_up = not self.errors and ("final_error" in self.measures or self.diverged)
        return is_in_range and (is_triangle or is_summed_up)


class ClassCounts(BaseModel):
    """These count a class's test examples, over all of a block's sequences."""

    tested: NonNegativeInt
    wrong_at_first: NonNegativeInt  # just after its task was learned
    wrong_at_end: NonNegativeInt
    taken_for: dict[int, PositiveInt] = Field(default={}, exclude_if=lambda others: not others)

    @property
    def is_possible(self) -> bool:
        is_in_range = max(self.wrong_at_first, self.wrong_at_end) <= self.tested
        return is_in_range and sum(self.taken_for.values()) <= self.wrong_at_end


class Record(Block):
    format: int = 1
    settings: dict[str, Any]
    versions: dict[str, str]
    device: str
    sequences: list[RecordedRun]
    # By number. Other programs give none.
    classes: dict[int, ClassCounts] = Field(default={}, exclude_if=lambda classes: not classes)
    # Each `FOLDED` measure's error, summed over the sequences, as the part from each test fold.
    by_fold: dict[str, list[float]] = optional({})
    # Format 3. By task, the metrics that its errors come from, if not from accuracies.
    metrics: dict[str, Metric] = optional({})

    def write(self, path: Path) -> None:
        is_of_any_task = self.metrics or any(run.ahead or run.within for run in self.sequences)
        version = {"format": 3 if is_of_any_task else self.format}
        path.write_text(json.dumps(version | self.model_dump() | version) + "\n")


def read_record(path: Path) -> Record:
    try:
        stored = json.loads(path.read_bytes())
        check_format("errors", stored["format"], path)
        record = Record.model_validate(stored)
    except (KeyError, TypeError, ValueError, RecursionError):
        raise DamagedError(path, "is damaged") from None
    has_gaps = any(None in row for run in record.sequences for row in run.errors)
    is_share = all(metric.is_share for metric in record.metrics.values())
    are_possible = [run.is_possible(is_share) for run in record.sequences]
    are_possible += [counts.is_possible for counts in record.classes.values()]
    are_possible += [len(parts) == TEST_FOLDS for parts in record.by_fold.values()]
    if (has_gaps and record.format == 1) or not all(are_possible):
        raise DamagedError(path, "holds errors that no run can give")
    is_in_a_study = path.match(FILES["errors"].format_map(dict.fromkeys(Block.model_fields, "*")))
    if is_in_a_study and not path.parent.as_posix().endswith(f"/{record.name}"):
        raise DamagedError(path, f"holds the runs of another job, {record.name}")
    return record
