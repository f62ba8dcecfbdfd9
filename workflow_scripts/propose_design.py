"""Propose easy, median and hard sequences for one cell, and the best and worst order."""

import json
from pathlib import Path

from forgetscope.analysis.books import Books
from forgetscope.analysis.design import as_class_lists, as_custom, propose
from forgetscope.analysis.hardness import CELL, curve_table, read_errors
from forgetscope.analysis.predictor import Predictor
from forgetscope.config.schema import DesignSettings
from forgetscope.data.tasks import Pool
from forgetscope.script import run
from forgetscope.tables import read_table, write_table


def main(
    runs: list[Path],
    tasks: Path,
    scores: list[Path],
    cell_scores: list[Path],
    orders: Path,
    custom: Path,
    classes: Path,
    settings: DesignSettings,
    length: int,
) -> None:
    errors, pool = read_errors(runs), Pool.of_table(read_table(tasks))
    book = Books.read(scores, cell_scores).of(*errors.iloc[0][["dataset", *CELL]])
    proposed = propose(Predictor(book, curve_table(errors)), pool, settings, length)
    write_table(proposed, orders)
    write_table(as_custom(list(proposed["sequence"])), custom)
    lines = (json.dumps(entry, ensure_ascii=False) for entry in as_class_lists(proposed, pool))
    classes.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


run(main)
