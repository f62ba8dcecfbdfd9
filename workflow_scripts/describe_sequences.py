"""Measure a dataset's properties, and join them with its orders."""

from pathlib import Path

from forgetscope.config.properties import OwnProperty
from forgetscope.script import run
from forgetscope.sequences.description import all_orders, distance_table, measure, space_in
from forgetscope.tables import read_table, write_table


def main(
    tasks: Path,
    orders: list[Path],
    sequences: Path,
    distances: Path,
    scores: Path,
    sets: list[tuple[str, int]],
    variants: list[str],
    properties: list[tuple[str, OwnProperty | None]],
    train_per_class: int | None,
) -> None:
    spaces = {
        variant.replace("-", "_"): space_in(tasks.parent, train_per_class, variant)
        for variant in variants
    }
    drawn = all_orders(
        {name: read_table(path) for (name, _), path in zip(sets, orders, strict=True)}
    )
    book = measure(dict(properties), spaces, drawn)
    write_table(book.describe(drawn), sequences)
    write_table(book.table(), scores)
    write_table(distance_table(spaces[""]), distances)


run(main)
