"""Propose easy, median and hard sequences for one cell, and the best and worst order."""

import json
from pathlib import Path

from forgetscope.analysis.design import as_class_lists, as_custom, propose
from forgetscope.analysis.hardness import curve_table, read_errors
from forgetscope.analysis.predictor import Predictor
from forgetscope.config.schema import DesignSettings
from forgetscope.config.sets import Length
from forgetscope.config.study import Cell
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.properties.books import Books
from forgetscope.runtime.script import run


@run
def main(
    runs: list[Path],
    folder: StudyFolder,
    cell: Cell,
    designed: Path,
    custom: Path,
    classes: Path,
    settings: DesignSettings,
    length: Length,
) -> None:
    book = Books.read(folder, [cell]).of(cell.dataset, **cell.names)
    proposed = propose(Predictor(book, curve_table(read_errors(runs))), settings, length)
    write_table(proposed, designed)
    write_table(as_custom(list(proposed["sequence"])), custom)
    lines = (json.dumps(row, ensure_ascii=False) for row in as_class_lists(proposed, book.pool))
    classes.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")
