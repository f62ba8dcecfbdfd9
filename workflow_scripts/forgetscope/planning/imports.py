"""One dataset on its way in: what its jobs depend on, and a look at it before they run."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forgetscope import __version__
from forgetscope.backbones.names import identify_backbone
from forgetscope.config.datasets import TASK_KEYS, BackboneSettings, DatasetEntry
from forgetscope.config.revisions import REVISIONS
from forgetscope.core.errors import UserError, at_key
from forgetscope.core.storage import digest
from forgetscope.data.dataset import Dataset, Outline
from forgetscope.data.origin import Origin
from forgetscope.tasks.choice import with_tasks


def fingerprint(entry: DatasetEntry, key: str, cache: Path | None) -> str:
    return _contents(Origin.of(entry, key), entry.backbone, cache)


def check_unchanged(contents: str, origin: Origin, backbone: BackboneSettings | None) -> None:
    if _contents(origin, backbone) != contents:
        raise UserError(f"{origin.key}: its files changed during this run. Run the study again.")


def _contents(origin: Origin, backbone: BackboneSettings | None, cache: Path | None = None) -> str:
    data = origin.identify(cache)
    if not backbone:
        return data
    with at_key(f"{origin.key}.backbone"):
        return digest([data, identify_backbone(backbone.name, cache), backbone.image_size])


@dataclass(frozen=True)
class Import:
    entry: DatasetEntry
    key: str  # where it stands in the config
    data_dir: str
    contents: str  # the fingerprint of its data, and of any backbone

    @property
    def origin(self) -> Origin:
        return Origin.of(self.entry, self.key, self.data_dir)

    def settings(self) -> dict[str, Any]:
        return {
            "contents": self.contents,
            "options": self.entry.reading,
            "train_per_class": self.entry.train_per_class,
        } | ({"task_settings": self.entry.tasks} if self.entry.tasks else {})

    def backbone_settings(self) -> dict[str, Any]:
        options = self.entry.reading.model_dump(exclude=TASK_KEYS)
        return {"contents": self.contents, "options": options}

    def backbone_context(self) -> dict[str, Any]:
        """Untracked, since it holds paths. `contents` stands for it."""
        return {"origin": self.origin, "backbone": self.entry.backbone}

    def read(self) -> Dataset:
        """With a backbone it is a stand-in, which is quick to make: the classes, labels and shapes
        are true, but the vectors are seeded noise. The backbone is loaded, and so downloaded.
        """
        if self.entry.backbone:
            from forgetscope.backbones.encoding import Encoder  # it imports torch

            found = self.origin.read(Encoder(self.entry.backbone).stand_in)
        else:
            found = self.origin.read()
        return with_tasks(found, self.entry.reading, self.entry.tasks, self.key)

    def outline_file(self, cache: Path) -> Path:
        """With another `data_dir` it is looked at anew, since that is what downloads it."""
        key = digest([self.settings(), self.data_dir, REVISIONS["data"], __version__])
        return cache / f"outline-{key}.json"

    def known_outline(self, cache: Path) -> Outline | None:
        with suppress(OSError, ValueError):
            return Outline.model_validate_json(self.outline_file(cache).read_bytes())
        return None
