"""All the properties that apply to a cell: its dataset's, and its own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from forgetscope.sequences.scores import Scorebook
from forgetscope.tables import read_table


@dataclass(frozen=True)
class Books:
    datasets: Mapping[str, Scorebook]
    cells: Mapping[tuple[str, str], Scorebook] = field(default_factory=dict)

    @classmethod
    def read(cls, datasets: Iterable[Path], cells: Iterable[Path]) -> Self:
        """From files named scores.csv, whose folders say whose they are."""

        def book(path: Path) -> Scorebook:
            return Scorebook.of_table(read_table(path))

        return cls(
            {path.parent.name: book(path) for path in datasets},
            {(path.parents[1].name, path.parent.name): book(path) for path in cells},
        )

    def of(self, dataset: str, setting: str, algorithm: str) -> Scorebook:
        return Scorebook(self.datasets[dataset] | self.cells.get((setting, algorithm), {}))
