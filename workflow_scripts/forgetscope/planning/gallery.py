"""Which figures a study has, and the tables that each one reads."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from forgetscope.config.study import Study
from forgetscope.errors import UserError


class Gallery:
    def __init__(self, trained: Iterable[tuple[str, str, str]]) -> None:
        """From each setting that was trained, with its dataset and one of its sets."""
        rows = list(dict.fromkeys(trained))
        self.datasets = list(dict.fromkeys(dataset for _, dataset, _ in rows))

        def settings_with(*sets: str) -> list[str]:
            return list(dict.fromkeys(setting for setting, _, name in rows if name in sets))

        # The names of the files, less their extensions, that each figure's target stands for.
        self.figures = {
            "figure1": [f"figure1-{name}" for name in settings_with("random", "permuted")],
            "figure2": [f"figure2-{name}" for name in settings_with("permuted")],
            "figure3": [f"figure3-{name}" for name in settings_with("extremes")],
            "figure4": ["figure4"] if settings_with("random") else [],
            "figure5": ["figure5"] if settings_with("random") else [],
            "figure6": ["figure6"] if settings_with("permuted") else [],
            "distances": [f"distances-{name}" for name in self.datasets],
        }
        self.stems = [stem for stems in self.figures.values() for stem in stems]

    @classmethod
    def of_study(cls, study: Study) -> Self:
        return cls((c.setting, c.dataset, name) for c in study.cells for name in c.sizes)

    @classmethod
    def of_tables(cls, folder: Path) -> Self:
        """Needs neither the study's config nor any file that it names."""
        path = folder / "hardness.csv"
        try:
            with path.open(encoding="utf-8-sig", newline="") as lines:
                return cls((r["setting"], r["dataset"], r["set"]) for r in csv.DictReader(lines))
        except (OSError, KeyError, UnicodeError, csv.Error):
            raise UserError(
                f"figures_only: {path} is missing or damaged. Copy the study's CSV tables to "
                f"{folder}, keeping their folders, or name another with --config study=NAME."
            ) from None

    def tables_for(self, stem: str) -> list[str]:
        figure, _, dataset = stem.partition("-")
        if figure == "distances":
            return [f"{dataset}/distances.csv"]
        described = (f"{dataset}/sequences.csv" for dataset in self.datasets)
        return ["hardness.csv", "correlations.csv", "curves.csv", *described]
