"""Which figures a study has, and the tables that each one reads."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from forgetscope.config.properties import is_own
from forgetscope.config.study import PUBLISHED, Study
from forgetscope.errors import UserError
from forgetscope.tables import read_table

ON_REQUEST = ("predictor", "design")  # each has a target, a table and a figure of its name


class Gallery:
    def __init__(
        self, trained: Iterable[Sequence[str]], properties: Iterable[str], published: bool = False
    ) -> None:
        """From each setting that was trained, with its dataset and one of its sets.

        `properties` are those that were measured on `random` sequences.
        """
        rows = list(trained)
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
            "summary": ["summary"],
            "properties": [f"property-{name}" for name in sorted(set(filter(is_own, properties)))],
            "distances": [f"distances-{name}" for name in self.datasets],
            "reproduction": ["reproduction"] if published else [],
        }
        self.stems = [stem for stems in self.figures.values() for stem in stems]

    @classmethod
    def of_study(cls, study: Study) -> Self:
        drawn = (cell.dataset for cell in study.cells if "random" in cell.sizes)
        return cls(
            ((cell.setting, cell.dataset, name) for cell in study.cells for name in cell.sizes),
            (name for dataset in drawn for name in study.properties[dataset]),
        )

    @classmethod
    def of_tables(cls, folder: Path) -> Self:
        """Needs neither the study's config nor any file that it names."""
        trained = _columns(folder / "hardness.csv", "setting", "dataset", "set")
        correlated = _columns(folder / "correlations.csv", "property", "set")
        properties = (name for name, set_name in correlated if set_name == "random")
        return cls(trained, properties, published=folder.name == PUBLISHED)

    def tables_for(self, stem: str) -> list[str]:
        figure, _, dataset = stem.partition("-")
        described = (f"{dataset}/sequences.csv" for dataset in self.datasets)
        return {
            "distances": [f"{dataset}/distances.csv"],
            "predictor": ["predictions.csv", "predictor.csv"],
            "design": ["design.csv"],
            "reproduction": ["correlations.csv"],
        }.get(figure, ["hardness.csv", "correlations.csv", "curves.csv", *described])


def _columns(path: Path, *names: str) -> list[list[str]]:
    try:
        return [list(row) for row in read_table(path)[list(names)].drop_duplicates().to_numpy()]
    except (OSError, KeyError, ValueError):
        raise UserError(
            f"figures_only: {path} is missing or damaged. Copy the study's CSV tables to "
            f"{path.parent}, keeping their folders, or name another with --config study=NAME."
        ) from None
