"""What each column under a CSV's header is for."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

from forgetscope.config.datasets import Columns, Reading
from forgetscope.core.errors import UserError
from forgetscope.core.spreadsheets import Row, heading, number
from forgetscope.data.pictures import is_image

# Headings, the likeliest first.
LABELS = ("label", "labels", "class", "classname", "category", "target", "y", "intent")
PATHS = (
    "path",
    "filepath",
    "imagepath",
    "filename",
    "file",
    "image",
    "img",
    "imagename",
    "imageid",
    "id",
)
TEXTS = ("text", "sentence", "utterance", "query", "question", "review", "content", "message")
SPLITS = ("split", "subset", "set", "usage", "partition")
INDICES = ("", "id", "index", "unnamed0")
NUMBERED = re.compile(r"(pixel)?\d+")
FEWEST_PIXELS = 9

Content = Literal["paths", "numbers", "text"]


def column_named(header: Row, wanted: Sequence[str]) -> int | None:
    """The first of these that it has. Letter case and punctuation count only between twins."""
    for name in wanted:
        if name in header.cells:
            return header.cells.index(name)
        if heading(name) in (words := header.headings):
            return words.index(heading(name))
    return None


def roles_in(header: Row, named: Columns) -> tuple[int, int | None, list[int]] | None:
    """The columns of the label, the split and the possible inputs, if this row is a header."""
    label = column_named(header, [named.label] if named.label else LABELS)
    split = column_named(header, [named.split] if named.split else SPLITS)
    asked = [column_named(header, [name]) for name in named.input or []]
    if label is None and not named.label:
        label = _only_other_column(header, split)
    if label is None or None in asked or (named.split and split is None):
        return None
    if label in asked:
        raise UserError(
            f"columns: '{header.cells[label]}' would be both the label and an input. "
            "Name another column as the label."
        )
    split = None if split == label or split in asked else split
    others = [column for column in range(len(header.cells)) if column not in (label, split)]
    return label, split, [column for column in asked if column is not None] or others


def _only_other_column(header: Row, split: int | None) -> int | None:
    """Beside a column of paths or pixels, or beside numbered columns."""
    words = {column: word for column, word in enumerate(header.headings) if column != split}
    inputs = [
        c
        for c, word in words.items()
        if word in (*PATHS[:-1], "pixels") or NUMBERED.fullmatch(word)
    ]
    others = [
        c
        for c, word in words.items()
        if c not in inputs and word not in (*INDICES, *TEXTS, "caption")
    ]
    numbers = [words[column] for column in inputs if words[column].isdecimal()]
    is_header = not numbers or (len(numbers) >= FEWEST_PIXELS and counts_up(numbers))
    return others[0] if inputs and is_header and len(others) == 1 else None


def inputs_among(
    header: Row, columns: list[int], sample: list[Row], options: Reading, beside_images: bool
) -> tuple[Content, list[int]]:
    words = header.headings

    def first_of(wanted: Sequence[str]) -> list[int]:
        return [column for word in wanted for column in columns if words[column] == word][:1]

    def are_words(column: int) -> bool:
        cells = [row.cell(column).split() for row in sample if row.cell(column)]
        is_mostly_words = 2 * sum(not _is_numbers(cell) for cell in cells) > len(cells)
        return options.kind == "text" or (is_mostly_words and options.kind is None)

    may_be_images = options.kind in (None, "images")
    if options.columns and options.columns.input:
        are_files = any(is_image(PurePosixPath(row.cell(columns[0]))) for row in sample[:1])
        if (
            may_be_images
            and len(columns) == 1
            and (are_files or options.kind or (beside_images and first_of(PATHS)))
        ):
            return "paths", columns
        return "text" if all(map(are_words, columns)) else "numbers", columns

    paths, texts = first_of(PATHS), list(filter(are_words, first_of(TEXTS)))
    others = [c for c in columns if words[c] not in INDICES and c not in paths]
    if paths and may_be_images:
        is_wide, is_index = len(others) >= FEWEST_PIXELS, words[paths[0]] == "id"
        if beside_images and not (is_wide and is_index):
            return "paths", paths
        # With no images in sight, the column may only say where each row came from.
        if not (texts or is_wide or (is_index and others)):
            return "paths", paths
    if texts or (len(others) == 1 and are_words(others[0])):
        return "text", texts or others
    return "numbers", _in_order(others, words)


def _in_order(columns: list[int], words: list[str]) -> list[int]:
    """Where columns are named pixel0, pixel1, …, only those, by their numbers."""
    numbers = {i: words[i].removeprefix("pixel") for i in columns if words[i].startswith("pixel")}
    if numbers and all(map(str.isdecimal, numbers.values())):
        return sorted(numbers, key=lambda column: int(numbers[column]))
    return columns


def counts_up(cells: Sequence[str]) -> bool:
    """0, 1, 2, … or 1, 2, 3, …"""
    return any(cells == [str(n) for n in range(start, start + len(cells))] for start in (0, 1))


def _is_numbers(words: Sequence[str]) -> bool:
    """One, or an image's worth in one cell."""
    return not 1 < len(words) < FEWEST_PIXELS and None not in map(number, words)
