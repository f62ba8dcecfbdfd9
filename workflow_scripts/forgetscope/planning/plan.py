"""Which jobs a study has, and the slice of its settings that each one depends on.

A job runs again when its slice changes, so each is as narrow as it can be.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from forgetscope.config.loading import study_of
from forgetscope.config.revisions import REVISIONS
from forgetscope.config.schema import Config, SetName
from forgetscope.config.study import Cell, Study
from forgetscope.data.sources import identify
from forgetscope.storage import digest, write_text

Slice = dict[str, Any]


class Plan(BaseModel):
    """All that was read from the config and the disk. Jobs on a cluster get a frozen copy."""

    config: Config
    study: Study
    fingerprints: dict[str, str]  # of each dataset
    revisions: dict[str, int]

    @classmethod
    def of(cls, config: Config, cache: Path | None = None) -> Self:
        study = study_of(config)
        fingerprints = {
            name: identify(dataset.source, _source_key(study, name), cache)
            for name, dataset in study.datasets.items()
        }
        return cls(config=config, study=study, fingerprints=fingerprints, revisions=REVISIONS)

    def freeze(self, folder: Path) -> Path:
        """Named by its contents, so that no later run changes it under this one's jobs."""
        path = folder / f"plan-{digest(self)[:16]}.json"
        if not path.exists():
            write_text(path, self.model_dump_json())
        return path

    @classmethod
    def thaw(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    @cached_property
    def cells(self) -> dict[tuple[str, str], Cell]:
        return {(cell.setting, cell.algorithm): cell for cell in self.study.cells}

    @property
    def used_datasets(self) -> list[str]:
        return list(dict.fromkeys(cell.dataset for cell in self.study.cells))

    @property
    def variants(self) -> list[str]:
        """What follows "embeddings" in the name of each file of them."""
        return ["", *(f"-{name}" for name in sorted(set(self.study.embedding.compare)))]

    def cell_of(self, block: Mapping[str, Any]) -> Cell:
        return self.cells[block["setting"], block["algorithm"]]

    def location(self, dataset: str) -> Slice:
        return {
            "source": self.study.datasets[dataset].source,
            "data_dir": self.config.data_dir,
            "key": _source_key(self.study, dataset),
        }

    def reading(self, dataset: str) -> Slice:
        cap = self.study.datasets[dataset].train_per_class
        return {"contents": self.fingerprints[dataset], "train_per_class": cap}

    def probe(self) -> Slice:
        caps = {name: dataset.train_per_class for name, dataset in self.study.datasets.items()}
        return {"settings": self.study.probe, "train_per_class": caps}

    def embedding(self, dataset: str, variant: str) -> Slice:
        settings = self.study.embedding
        estimator = variant.removeprefix("-") or settings.estimator
        caps = settings.samples_per_class, self.study.datasets[dataset].train_per_class
        return {
            "estimator": estimator,
            "fit": getattr(settings, estimator),
            "beta": settings.beta,
            "samples_per_class": min(cap for cap in caps if cap),
        }

    def draw(self, dataset: str, set_name: str, size: int) -> Slice:
        """The arguments that draw the first `size` sequences of a set."""
        own = self.study.datasets[dataset].sequences
        drawn = {"size": size, "length": own.length, "seed": own.seed}
        permuted = {"task_set": own.task_set, "featured": own.featured}
        arguments: dict[str, Slice] = {
            "random": drawn,
            "permuted": drawn | permuted | {"length": len(own.task_set) or own.length},
            "extremes": {"length": own.length},
            "custom": {"custom": own.custom[:size]},
        }
        return arguments[set_name]

    def draws(self, dataset: str) -> dict[SetName, Slice]:
        """Of each set, as much as any cell uses."""
        sizes = self.study.set_sizes(dataset)
        return {name: self.draw(dataset, name, size) for name, size in sizes.items()}

    def description(self, dataset: str) -> Slice:
        suffixes = [variant.replace("-", "_") for variant in self.variants]
        return {"sets": list(self.study.set_sizes(dataset).items()), "suffixes": suffixes}

    def blocks(self) -> Iterator[Slice]:
        for cell in self.study.cells:
            named = {"setting": cell.setting, "algorithm": cell.algorithm}
            for set_name in cell.sizes:
                for seed in range(cell.seeds):
                    for part in range(cell.blocks(set_name)):
                        yield named | {"set": set_name, "seed": seed, "part": part}

    def training(self, block: Mapping[str, Any]) -> Slice:
        cell = self.cell_of(block)
        return {
            "block": dict(block.items(), dataset=cell.dataset),
            "recipe": cell.recipe,
            "block_size": cell.per_block(block["set"]),
        }


def _source_key(study: Study, dataset: str) -> str:
    return f"studies.{study.name}.datasets.{dataset}.source"
