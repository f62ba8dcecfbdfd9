"""Measure a dataset's properties, and join them with its orders."""

from pathlib import Path

from forgetscope.config.properties import OwnProperty
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import read_table, write_table
from forgetscope.properties.description import all_orders, distance_table, measure, space_in
from forgetscope.runtime.script import run


@run
def main(
    folder: StudyFolder,
    dataset: str,
    orders: list[Path],
    sequences: Path,
    distances: Path,
    scores: Path,
    relabelled_scores: Path,
    sets: list[tuple[str, int]],
    variants: list[str],
    properties: list[tuple[str, OwnProperty | None]],
    train_per_class: int | None,
    repeats: bool = False,
) -> None:
    spaces = {v.replace("-", "_"): space_in(folder, dataset, train_per_class, v) for v in variants}
    drawn = all_orders(dict(zip(dict(sets), map(read_table, orders), strict=True)))
    book = measure(dict(properties), spaces, drawn, repeats)
    write_table(book.describe(drawn), sequences)
    write_table(book.table(), scores)
    book.save_relabelled(relabelled_scores)
    write_table(distance_table(spaces[""]), distances)
