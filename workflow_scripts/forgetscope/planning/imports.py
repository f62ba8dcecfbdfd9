"""One dataset on its way in: what its jobs depend on, and a look at it before they run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forgetscope.config.datasets import DatasetEntry
from forgetscope.data.dataset import Dataset
from forgetscope.data.sources import identify, read_source
from forgetscope.tasks.choice import with_tasks


def fingerprint(entry: DatasetEntry, key: str, cache: Path | None) -> str:
    return identify(str(entry.source), f"{key}.source", cache)


@dataclass(frozen=True)
class Import:
    entry: DatasetEntry
    key: str  # where it stands in the config
    data_dir: str
    contents: str  # its fingerprint

    def location(self) -> dict[str, Any]:
        return {"source": self.entry.source, "data_dir": self.data_dir, "key": f"{self.key}.source"}

    def settings(self) -> dict[str, Any]:
        return {
            "contents": self.contents,
            "options": self.entry.reading,
            "train_per_class": self.entry.train_per_class,
        }

    def read(self) -> Dataset:
        found = read_source(**self.location(), options=self.entry.reading)
        return with_tasks(found, self.entry.reading, self.entry.tasks, self.key)
