"""A finished study, for a notebook. All of `Results` is public: see docs/notebooks.md."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from forgetscope.analysis.books import Books
from forgetscope.analysis.correlation import correlation_table
from forgetscope.analysis.design import propose
from forgetscope.analysis.hardness import CELL, split_table
from forgetscope.analysis.predictor import Predictor
from forgetscope.config.schema import DesignSettings, split_tasks
from forgetscope.config.section import parse
from forgetscope.config.study import Study
from forgetscope.data.tasks import Pool
from forgetscope.errors import UserError, suggest
from forgetscope.provenance import Provenance
from forgetscope.sequences.description import space_in
from forgetscope.sequences.relabelling import by_tasks
from forgetscope.sequences.scores import Scorebook, tabulate
from forgetscope.sequences.sets import parse_order
from forgetscope.tables import read_table

TABLES = (
    "hardness",
    "measures",
    "curves",
    "correlations",
    "comparisons",
    "predictor",
    "predictions",
    "design",
)


class Results:
    def __init__(self, folder: str | Path) -> None:
        """`folder` is results/<study>, with its tables built."""
        self._folder = Path(folder)
        self._study = Study.model_validate(Provenance.of_study(self._folder).settings)

    def table(self, name: str) -> pd.DataFrame:
        """One of the study's CSV tables, by its stem."""
        if name not in TABLES:
            raise UserError(f"there is no table '{name}'. {suggest(name, TABLES)}")
        return read_table(self._existing(f"{name}.csv"))

    def split(self) -> pd.DataFrame:
        """What each cell's mean final error is made of."""
        return split_table(self.table("hardness"))

    def points(self) -> pd.DataFrame:
        """Each sequence in each cell, with its measures and all its properties."""
        groups = self.table("hardness").groupby(["dataset", *CELL], sort=False)
        return pd.concat(self._books.of(*map(str, key)).describe(own) for key, own in groups)

    def correlate(self, *properties: Callable[..., Any]) -> pd.DataFrame:
        """Rows as in correlations.csv, for functions written as properties are.

        Their p-values are adjusted together with those of the study's own properties.
        """
        books, sequences = {}, {}
        for name, book in self._books.datasets.items():
            sequences[name] = read_table(self._existing(f"{name}/sequences.csv"))
            self._existing(f"{name}/features.npz")
            space = space_in(self._folder / name, self._study.datasets[name].train_per_class)
            longest = int(sequences[name]["length"].max())
            books[name] = Scorebook(
                book | {f.__name__: tabulate(f, space.tasks, longest) for f in properties}
            )
        table = correlation_table(
            self.table("measures"), Books(books, self._books.cells), sequences
        )
        return table[table["property"].isin([f.__name__ for f in properties])].reset_index(
            drop=True
        )

    def predict(
        self,
        sequences: str | Iterable[str | Sequence[str]],
        setting: str | None = None,
        algorithm: str | None = None,
    ) -> pd.DataFrame:
        """The final error of each sequence in each cell, and its percentile among random ones."""
        given, rows = [sequences] if isinstance(sequences, str) else list(sequences), []
        for named, pool, predictor in self._predictors(setting, algorithm):
            for spelled in given:
                order = " ".join(parse_order(split_tasks(spelled), pool, "sequence"))
                [value] = predictor(own := predictor.book.rows([order]))
                others = predictor(by_tasks(len(pool.tasks), 1000)[:, : own.shape[1]])
                rows.append(
                    named
                    | {
                        "sequence": order,
                        "predicted": value,
                        "percentile": 100 * np.mean(others < value),
                    }
                )
        return pd.DataFrame(rows)

    def design(
        self, setting: str | None = None, algorithm: str | None = None, **options: Any
    ) -> pd.DataFrame:
        """Proposed sequences with their predicted errors. `options` are the keys of `design`."""
        settings, parts = parse(DesignSettings, options, "design"), []
        for named, pool, predictor in self._predictors(setting, algorithm):
            proposed = propose(predictor, pool, settings, settings.length or predictor.length)
            parts.append(proposed.assign(**named)[[*CELL, *proposed.columns]])
        return pd.concat(parts, ignore_index=True)

    def _predictors(
        self, setting: str | None, algorithm: str | None
    ) -> list[tuple[dict[str, Any], Pool, Predictor]]:
        curves, found = self.table("curves").query("set == 'random'"), []
        for cell in self._study.cells:
            named = {"setting": cell.setting, "algorithm": cell.algorithm}
            own = curves[(curves[CELL] == pd.Series(named)).all(axis=1)]
            if len(own) and setting in (None, cell.setting) and algorithm in (None, cell.algorithm):
                pool = Pool.of_table(read_table(self._existing(f"{cell.dataset}/tasks.csv")))
                found.append((named, pool, Predictor(self._books.of(cell.dataset, **named), own)))
        if not found:
            known = ", ".join((curves["setting"] + "/" + curves["algorithm"]).unique()) or "none"
            raise UserError(
                f"{self._folder / 'curves.csv'} has no `random` sequences of such a cell to "
                f"predict from. The cells that it has them of: {known}."
            )
        return found

    @cached_property
    def _books(self) -> Books:
        cells = self._study.cells
        return Books.read(
            [
                self._existing(f"{name}/scores.csv")
                for name in dict.fromkeys(c.dataset for c in cells)
            ],
            [
                self._existing(f"runs/{c.setting}/{c.algorithm}/scores.csv")
                for c in cells
                if c.properties
            ],
        )

    def _existing(self, name: str) -> Path:
        if not (path := self._folder / name).exists():
            raise UserError(f"{path} is missing. Build it, or copy it from where the study ran.")
        return path
