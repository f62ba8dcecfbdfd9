"""What made each result: a record for every file, kept with the results."""

import json
import platform
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, Field

from forgetscope import __version__
from forgetscope.config.section import STORED
from forgetscope.config.study import Study
from forgetscope.core.checksums import verify
from forgetscope.core.errors import UserError
from forgetscope.core.paths import StudyFolder
from forgetscope.core.storage import FORMATS, check_format, digest, write_text
from forgetscope.runtime.opened import Disk, Opened

LIBRARIES = (
    *("matplotlib", "numpy", "pandas", "PIL", "scipy", "sklearn", "torch", "torchvision"),
    *("peft", "sentence_transformers", "timm", "transformers"),
)


@dataclass
class JobState:
    """This holds what this process has computed with, so far."""

    device: str = "cpu"
    stored: list["MadeWith"] = field(default_factory=list)  # of what it took from or gave the store


THIS_JOB = JobState()


def versions() -> dict[str, str]:
    """Return the versions of what this process has loaded."""
    loaded = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    return {"forgetscope": __version__, "python": platform.python_version(), **loaded}


class MadeWith(BaseModel):
    """This holds the software and the device behind a result.

    By default they are this process's.
    """

    versions: dict[str, str] = Field(default_factory=versions)
    device: str = Field(default_factory=lambda: THIS_JOB.device)


def joined(parts: Iterable[MadeWith]) -> MadeWith:
    """Return what all the parts were made with, as a list wherever they differ."""
    found, devices = defaultdict(set), set()
    for part in parts:
        devices.update(part.device.split(", "))
        for name, version in part.versions.items():
            found[name].update(version.split(", "))
    listed = {name: ", ".join(sorted(each)) for name, each in found.items()}
    return MadeWith(versions=listed, device=", ".join(sorted(devices))) if devices else MadeWith()


class _File(MadeWith):
    kind: ClassVar[str]  # in FORMATS

    def write(self, path: Path) -> None:
        stored = {"format": FORMATS[self.kind]} | self.model_dump(mode="json")
        write_text(path, json.dumps(stored, indent=1, ensure_ascii=False) + "\n")

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return None if the file is missing or damaged."""
        try:
            stored = json.loads(path.read_bytes())
            check_format(cls.kind, stored["format"], path)
            return cls.model_validate(stored)
        except (OSError, KeyError, TypeError, ValueError):
            return None


class Provenance(_File):
    """This says how one result, or one file of the store, came about."""

    kind = "provenance"
    job: str = ""  # the script
    settings: dict[str, Any] = {}
    inputs: str = ""  # a digest of the list of its job's input files
    opened: list[Opened] = []  # by a user's code
    checksum: str | None = None

    def answers(self, settings: dict[str, Any], inputs: str, disk: Disk) -> bool:
        """Say whether a job that is asked this would make the same result today."""
        is_alike = self.inputs == inputs and digest(self.settings) == digest(settings)
        return is_alike and not disk.has_changed(self.opened)


class StudyRecord(_File):
    """study.json holds the whole study behind the tables, and gives the tables' format."""

    kind = "tables"
    revision: int
    settings: dict[str, Any]

    @property
    def study(self) -> Study:
        return Study.model_validate(self.settings, context=STORED)

    @classmethod
    def of(cls, folder: StudyFolder) -> Self:
        path = folder.path("record")
        if record := cls.read(path):
            verify(folder.root, path)
            return record
        if path.exists():
            raise UserError(f"{path} is damaged. Delete it, and build the study's `tables` again.")
        raise UserError(
            f"{folder.root} holds no finished study. Build its `tables` first: "
            "forgetscope run tables"
        )
