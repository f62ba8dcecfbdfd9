"""errors.json: what one training job measured, and what produced it."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from forgetscope.core.checksums import DamagedError
from forgetscope.core.paths import BLOCK, FILES
from forgetscope.core.storage import FORMATS, check_format


class Block(BaseModel):
    """Which job this is: one cell and one seed, on one part of a set."""

    setting: str
    algorithm: str
    dataset: str
    set: str
    seed: int
    part: int

    @property
    def name(self) -> str:
        return BLOCK.format_map(vars(self))


class Run(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    tasks: list[str]
    errors: list[list[float]]

    @property
    def is_possible(self) -> bool:
        """After each task, an error for it and for each one before it."""
        is_triangle = list(map(len, self.errors)) == list(range(1, len(self.tasks) + 1))
        return is_triangle and all(min(row) >= 0 and max(row) <= 1 for row in self.errors)


class Record(Block):
    format: int = FORMATS["errors"]
    settings: dict[str, Any]
    versions: dict[str, str]
    device: str
    sequences: list[Run]

    def write(self, path: Path) -> None:
        path.write_text(json.dumps({"format": self.format} | self.model_dump()) + "\n")


def read_record(path: Path) -> Record:
    try:
        stored = json.loads(path.read_bytes())
        check_format("errors", stored["format"], path)
        record = Record.model_validate(stored)
    except (KeyError, TypeError, ValueError, RecursionError):
        raise DamagedError(path, "is damaged") from None
    if not all(run.is_possible for run in record.sequences):
        raise DamagedError(path, "holds errors that no run can give")
    is_in_a_study = path.match(FILES["errors"].format_map(dict.fromkeys(Block.model_fields, "*")))
    if is_in_a_study and not path.parent.as_posix().endswith(f"/{record.name}"):
        raise DamagedError(path, f"holds the runs of another job, {record.name}")
    return record
