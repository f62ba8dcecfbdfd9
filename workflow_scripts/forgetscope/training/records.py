"""errors.json: what one training job measured, and what produced it."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from forgetscope.core.errors import UserError
from forgetscope.core.paths import BLOCK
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
        return Record.model_validate(stored)
    except (KeyError, TypeError, ValidationError, ValueError):
        raise UserError(f"{path} is damaged. Delete it, and its job will run again.") from None
