"""A finished study, for a notebook. All of `Results` is public: see docs/notebooks.md."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from forgetscope.analysis.correlation import correlation_table
from forgetscope.analysis.design import listed_order, propose
from forgetscope.analysis.hardness import CELL, split_table
from forgetscope.analysis.predictor import NOTHING_TO_PREDICT, Predictor
from forgetscope.config.schema import DesignSettings
from forgetscope.config.section import parse, split_tasks
from forgetscope.config.study import Cell
from forgetscope.core.errors import UserError, suggest
from forgetscope.core.paths import TABLES, StudyFolder
from forgetscope.core.seeding import numpy_stream
from forgetscope.core.tables import matching
from forgetscope.properties.books import Books
from forgetscope.properties.description import of_function, space_in
from forgetscope.properties.relabelling import by_tasks
from forgetscope.properties.scores import Rows, Scorebook
from forgetscope.runtime.provenance import Provenance
from forgetscope.tasks.titles import sequence_title

COMPARED = 1000  # random sequences, for a percentile


class Results:
    def __init__(self, folder: str | Path) -> None:
        """`folder` is results/<study>, with its tables built."""
        self._folder = StudyFolder(Path(folder))
        self._study = Provenance.of_study(self._folder).study

    def table(self, name: str) -> pd.DataFrame:
        """One of the study's CSV tables, by its stem."""
        if name not in TABLES:
            raise UserError(f"there is no table '{name}'. {suggest(name, TABLES)}")
        return self._folder.table(name)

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
        books, measures = {}, self.table("measures")
        named = {function.__name__: function for function in properties}
        for name, book in self._books.datasets.items():
            entry = self._study.datasets[name]
            space = space_in(self._folder, name, entry.train_per_class)
            trained = matching(measures, dataset=name)[["set", "sequence"]].drop_duplicates()
            repeats = entry.sequences.repeats
            added = {key: of_function(f, space, trained, repeats) for key, f in named.items()}
            books[name] = Scorebook(book | added)
        table = correlation_table(measures, Books(books, self._books.cells))
        return table[table["property"].isin(named)].reset_index(drop=True)

    def predict(
        self,
        sequences: str | Iterable[str | Sequence[str]],
        setting: str | None = None,
        algorithm: str | None = None,
    ) -> pd.DataFrame:
        """The final error of each sequence in each cell, and its percentile among random ones."""
        given, rows = [sequences] if isinstance(sequences, str) else list(sequences), []
        for cell, predictor in self._predictors(setting, algorithm):
            pool, repeats = (
                predictor.book.pool,
                self._study.datasets[cell.dataset].sequences.repeats,
            )
            for spelled in given:
                order = listed_order(pool, split_tasks(spelled), "sequence", repeats)
                [value] = predictor(own := predictor.book.rows([order]))
                others = predictor(_random_rows(len(pool.tasks), own.shape[1], repeats))
                found = {"predicted": value, "percentile": 100 * np.mean(others < value)}
                title = {"name": sequence_title(pool, order)}
                rows.append(cell.names | {"sequence": order} | found | title)
        return pd.DataFrame(rows)

    def design(
        self, setting: str | None = None, algorithm: str | None = None, **options: Any
    ) -> pd.DataFrame:
        """Proposed sequences with their predicted errors. `options` are the keys of `design`."""
        settings, parts = parse(DesignSettings, options, "design"), []
        for cell, predictor in self._predictors(setting, algorithm):
            proposed = propose(predictor, settings, settings.length or predictor.length)
            proposed["name"] = [
                sequence_title(predictor.book.pool, s) for s in proposed["sequence"]
            ]
            parts.append(proposed.assign(**cell.names)[[*CELL, *proposed.columns]])
        return pd.concat(parts, ignore_index=True)

    def _predictors(
        self, setting: str | None, algorithm: str | None
    ) -> list[tuple[Cell, Predictor]]:
        curves, found = self.table("curves").query("set == 'random'"), []
        for cell in self._study.cells:
            own = matching(curves, **cell.names)
            if len(own) and setting in (None, cell.setting) and algorithm in (None, cell.algorithm):
                book = self._books.of(cell.dataset, **cell.names)
                found.append((cell, Predictor(book, own) if book.pool.tasks else None))
        if not found:
            known = ", ".join((curves["setting"] + "/" + curves["algorithm"]).unique()) or "none"
            raise UserError(
                f"{self._folder.path('curves')} has no `random` sequences of such a cell to "
                f"predict from. The cells that it has them of: {known}."
            )
        if not (listed := [(cell, predictor) for cell, predictor in found if predictor]):
            raise UserError(NOTHING_TO_PREDICT)
        return listed

    @cached_property
    def _books(self) -> Books:
        return Books.read(self._folder, self._study.cells)


def _random_rows(tasks: int, length: int, repeats: bool) -> Rows:
    if repeats:
        return numpy_stream("percentile").integers(tasks, size=(COMPARED, length))
    return by_tasks(tasks, COMPARED)[:, :length]
