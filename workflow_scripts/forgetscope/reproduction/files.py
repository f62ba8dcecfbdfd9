"""The published files, and correlations between one study's errors and another's embeddings."""

from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from forgetscope.analysis.books import Books
from forgetscope.analysis.correlation import correlation_table
from forgetscope.config.study import Study
from forgetscope.provenance import Provenance
from forgetscope.reproduction.paper import TABLE1
from forgetscope.sequences.scores import Scorebook, Scores, keys_of
from forgetscope.tables import read_table


class Embedding(NamedTuple):
    """Where the distances of one probe and estimator lie."""

    folder: str = "."
    stem: str = "distances"


OURS = Embedding()


class Published:
    def __init__(self, folder: Path) -> None:
        self.folder, self._read = folder, cache(read_table)
        self.study = Study.model_validate(Provenance.of_study(folder).settings)
        # Those of the paper's cells that have been published, in the order of its table.
        cells = {(cell.setting, cell.algorithm): cell for cell in self.study.cells}
        self.cells = {key: cells[key] for key in TABLE1.index if key in cells}
        self.datasets = list(dict.fromkeys(cell.dataset for cell in self.cells.values()))

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self._read(self.folder / f"{name}.csv")

    @cached_property
    def embeddings(self) -> dict[str, Embedding]:
        checks = sorted({p.parents[1].name for p in self.folder.glob("checks/*/*/distances.csv")})
        others = {name: Embedding(f"checks/{name}") for name in checks}
        return {"ours": OURS, "exact": Embedding(stem="distances-exact")} | others

    @cached_property
    def otherwise(self) -> dict[str, pd.DataFrame]:
        """The study's correlations under each of the other embeddings."""
        others = {name: own for name, own in self.embeddings.items() if own != OURS}
        return {name: self.correlate(self["measures"], own) for name, own in others.items()}

    @cached_property
    def checks_of_training(self) -> dict[str, pd.DataFrame]:
        """The measures of those that have `random` sequences."""
        paths = sorted(self.folder.glob("checks/*/measures.csv"))
        tables = {path.parent.name: read_table(path) for path in paths}
        return {name: table for name, table in tables.items() if "random" in set(table["set"])}

    def probe_accuracy(self, embedding: Embedding) -> dict[str, float]:
        """By dataset. Empty for a probe that came trained."""
        return dict(self[f"{embedding.folder}/probe"].to_numpy())

    def book(self, dataset: str, embedding: Embedding = OURS) -> Scorebook:
        """The paper's two properties."""
        table = self[f"{embedding.folder}/{dataset}/{embedding.stem}"].set_index("task")
        tasks, columns = list(table.index), table.to_dict()
        pairs = {key: columns[a][b] for key in keys_of("pairs", tasks, 2) for a, b in [key.split()]}
        return Scorebook(
            total_complexity=Scores("tasks", tasks, columns["complexity"]),
            sequential_heterogeneity=Scores("neighbours", tasks, pairs),
        )

    def correlate(self, measures: pd.DataFrame, embedding: Embedding = OURS) -> pd.DataFrame:
        """Rows as in correlations.csv."""
        books, sequences = {}, {}
        for dataset, own in measures.groupby("dataset"):
            books[str(dataset)] = book = self.book(str(dataset), embedding)
            sequences[str(dataset)] = book.describe(own[["set", "sequence"]].drop_duplicates())
        return correlation_table(measures, Books(books), sequences)
