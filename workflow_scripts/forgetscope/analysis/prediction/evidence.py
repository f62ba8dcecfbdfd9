"""What a study knows of its cells, for their predictors to learn from."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from forgetscope.analysis.evaluations import run_table
from forgetscope.analysis.measures import curves_of, measures_of
from forgetscope.analysis.prediction.class_features import ClassSimilarity
from forgetscope.analysis.prediction.memo import NO_MEMO, Memo
from forgetscope.analysis.prediction.responses import responses
from forgetscope.analysis.scales import scales_in
from forgetscope.config.metrics import Scale
from forgetscope.config.study import Cell
from forgetscope.core.paths import CACHE, StudyFolder
from forgetscope.core.tables import matching
from forgetscope.data.dataset import Dataset
from forgetscope.properties.classes import ClassTables
from forgetscope.properties.scores import PropertySet
from forgetscope.properties.stored import read_properties
from forgetscope.properties.task2vec.distance import Floats
from forgetscope.properties.task2vec.features import Features
from forgetscope.tasks.pool import Pool
from forgetscope.training.records import read_record


class Evidence:
    """Each part is read when it is first asked for, and once for all the cells that share it."""

    def __init__(self, folder: StudyFolder, runs: Iterable[Path] | None = None) -> None:
        """Take the errors from these records of `runs`, or else from the study's tables."""
        self.folder = folder
        self._runs = None if runs is None else run_table(map(read_record, runs))
        self._table = cache(folder.table)
        self.pool = cache(lambda dataset: Pool.read(folder, dataset))
        self._properties = cache(
            lambda dataset: read_properties(folder, "scores", self.pool(dataset), dataset=dataset)
        )
        self.responses = cache(lambda dataset: _responses_in(folder, dataset))
        self.similarity = cache(lambda dataset: _similarity_in(folder, dataset))

    def measures(self, cell: Cell) -> pd.DataFrame:
        if self._runs is None:
            return matching(self._table("measures"), **cell.names)
        pools = {cell.dataset: self.pool(cell.dataset)}
        return measures_of(matching(self._runs, **cell.names), pools)

    def memo(self, cell: Cell) -> Memo:
        """Return where a fit on the study's tables is kept. A job fits each model only once."""
        home = self.folder.root.parent.parent / CACHE
        if self._runs is not None or not home.is_dir():
            return NO_MEMO
        return Memo(home / "fits" / self.folder.root.name / cell.setting / cell.algorithm)

    def scale(self, cell: Cell) -> Scale:
        runs = self._table("measures") if self._runs is None else self._runs
        return scales_in(runs)[cell.setting]

    def curves(self, cell: Cell) -> pd.DataFrame:
        if self._runs is None:
            return matching(self._table("curves"), **cell.names)
        return curves_of(matching(self._runs, **cell.names))

    def properties(self, cell: Cell) -> PropertySet:
        """Return the properties of the cell's dataset, and any measured with its learner."""
        found = PropertySet(self._properties(cell.dataset))
        if cell.properties:
            found |= read_properties(self.folder, "cell_scores", found.pool, **cell.names)
        return found


def _responses_in(folder: StudyFolder, dataset: str) -> list[Floats]:
    """Return the tasks' responses, or none if the tables were copied without the data."""
    if not folder.path("images", dataset=dataset).exists():
        return []
    data = Dataset.load(folder.existing("images", dataset=dataset))
    return responses(Pool.of(data), data.train)


def _similarity_in(folder: StudyFolder, dataset: str) -> ClassSimilarity:
    features = Features.load(folder.existing("features", dataset=dataset, variant="")).plain
    classes, tables = np.unique(features.labels), ClassTables(features)
    both = tables.likeness, tables.confusion
    return ClassSimilarity(*(pd.DataFrame(table, classes, classes) for table in both))
