"""Which jobs a study has, and the slice of its settings that each one depends on.

A job runs again when its slice changes, so each is as narrow as it can be.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from forgetscope.config.schema import Config, SetName
from forgetscope.config.study import Study
from forgetscope.data.sources import identify

Slice = dict[str, Any]

DRAW_KEYS: dict[SetName, set[str]] = {
    "random": {"length", "seed"},
    "permuted": {"length", "seed", "task_set", "featured"},
    "extremes": {"length"},
    "custom": {"custom"},
}


def canonical(value: object) -> str:
    return json.dumps(to_jsonable_python(value), sort_keys=True)


class Plan:
    def __init__(self, config: Config, study: Study) -> None:
        self.config, self.study = config, study
        self.cells = {(cell.setting, cell.algorithm): cell for cell in study.cells}
        self.dataset_of = {cell.setting: cell.dataset for cell in study.cells}
        self.used_datasets = list(dict.fromkeys(self.dataset_of.values()))
        # What follows "embeddings" in the name of each file of them.
        self.variants = ["", *(f"-{name}" for name in sorted(set(study.embedding.compare)))]
        self.fingerprints = {
            name: identify(dataset.source, self.location(name)["key"])
            for name, dataset in study.datasets.items()
            if not config.figures_only
        }
        self.figures = self._figures()

    def location(self, dataset: str) -> Slice:
        return {
            "source": self.study.datasets[dataset].source,
            "data_dir": self.config.data_dir,
            "key": f"studies.{self.study.name}.datasets.{dataset}.source",
        }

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

    def draws(self, dataset: str) -> dict[SetName, Slice]:
        """The arguments that draw each of a dataset's sets."""
        settings = self.study.datasets[dataset].sequences
        return {
            name: settings.model_dump(include=DRAW_KEYS[name])
            | ({"size": size} if "seed" in DRAW_KEYS[name] else {})
            for name, size in self.study.set_sizes(dataset).items()
        }

    def blocks(self) -> Iterator[Slice]:
        for cell in self.study.cells:
            named = {"setting": cell.setting, "algorithm": cell.algorithm}
            for set_name in cell.sizes:
                for seed in range(cell.seeds):
                    for part in range(cell.blocks(set_name)):
                        yield named | {"set": set_name, "seed": seed, "part": part}

    def training(self, block: Mapping[str, Any]) -> Slice:
        cell = self.cells[block["setting"], block["algorithm"]]
        return {
            "block": dict(block.items(), dataset=cell.dataset),
            "recipe": cell.recipe,
            "size": cell.sizes[block["set"]],
            "block_size": cell.per_block(block["set"]),
        }

    def tables_for(self, stem: str) -> list[str]:
        figure, _, dataset = stem.partition("-")
        if figure == "distances":
            return [f"{dataset}/distances.csv"]
        described = (f"{dataset}/sequences.csv" for dataset in self.used_datasets)
        return ["hardness.csv", "correlations.csv", "curves.csv", *described]

    def _figures(self) -> dict[str, list[str]]:
        """The names of the files, less their extensions, that each figure's target stands for."""

        def settings_with(*sets: SetName) -> list[str]:
            having = (cell.setting for cell in self.study.cells if set(sets) & set(cell.sizes))
            return list(dict.fromkeys(having))

        return {
            "figure1": [f"figure1-{name}" for name in settings_with("random", "permuted")],
            "figure2": [f"figure2-{name}" for name in settings_with("permuted")],
            "figure3": [f"figure3-{name}" for name in settings_with("extremes")],
            "figure4": ["figure4"] if settings_with("random") else [],
            "figure5": ["figure5"] if settings_with("random") else [],
            "figure6": ["figure6"] if settings_with("permuted") else [],
            "distances": [f"distances-{name}" for name in self.used_datasets],
        }
