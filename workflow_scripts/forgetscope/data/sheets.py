"""Finding a CSV's header, and what each of its columns is for."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from forgetscope.config.datasets import Columns, Reading
from forgetscope.core.errors import UserError, suggest
from forgetscope.core.progress import log
from forgetscope.core.spreadsheets import Row, heading, number, rows_of
from forgetscope.data.examples import split_named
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
ENDS = ("first", "last")  # where the label is, in a table with no header
NUMBERED = re.compile(r"(pixel)?\d+")
NO_FEATURE = re.compile(r"(^|[\W_])(id|fold|train|test)$", re.IGNORECASE)
BACKGROUND_SHARE = 0.6  # a column with more of one value is a corner's pixel
TITLE_ROWS, SAMPLE_ROWS, FEWEST_PIXELS = 10, 20, 9

Content = Literal["paths", "numbers", "text"]


@dataclass
class Sheet:
    path: PurePosixPath
    rows: Iterator[Row]
    content: Content
    inputs: Sequence[int]
    label: int
    split: int | None = None
    header: Row | None = None
    is_label_sure: bool = True

    @property
    def how(self) -> str:
        def called(column: int) -> str:
            return f"'{self.header.cells[column]}'" if self.header else str(column + 1)

        first, last = called(self.inputs[0]), called(self.inputs[-1])
        inputs = f"column {first}" if first == last else f"columns {first} to {last}"
        split = "" if self.split is None else f", the split in {called(self.split)}"
        return f"the {self.content} in the {inputs}{split} and the label in {called(self.label)}"

    def warn_of_columns(self) -> None:
        cells = self.header.cells if self.header else []
        used = {*self.inputs, self.label, self.split}
        if unused := [
            own for at, own in enumerate(cells) if at not in used and heading(own) not in INDICES
        ]:
            log.warning(
                f"Left out the columns {', '.join(unused[:8])} of {self.path}. If one is the "
                "label or the split, name it under `columns`."
            )
        if odd := [own for own in self.headings if NO_FEATURE.search(own)] * (
            self.content == "numbers"
        ):
            log.warning(
                f"Warning: {', '.join(odd[:8])} are read as features. To leave them out, list the "
                "others in columns.input."
            )

    @property
    def headings(self) -> list[str]:
        """Of the inputs."""
        return [self.header.cells[column] for column in self.inputs] if self.header else []

    @property
    def has_pixel_headings(self) -> bool:
        return bool(self.header) and all(heading(h).startswith("pixel") for h in self.headings)

    def inputs_in(self, row: Row) -> list[str]:
        width = len(self.header.cells) if self.header else 1 + max(self.label, *self.inputs)
        is_note = self.content == "numbers" and not self.label and number(row.cell(width)) is None
        if len(row.cells) > width and not is_note:
            raise UserError(
                f"{row.place} has {len(row.cells)} cells, but the first row has {width}. "
                "Remove the extra ones, or put quotes around a cell that holds the separator."
            )
        padded = row.cells + [""] * (width - len(row.cells))
        cells = [padded[column] for column in self.inputs]
        return cells[0].split() or cells if self.content == "numbers" and len(cells) == 1 else cells

    def split_of(self, row: Row, of_the_file: str) -> str:
        if self.split is None:
            return of_the_file
        if split := split_named(row.cell(self.split)):
            return split
        raise UserError(
            f"{row.place}: the split '{row.cell(self.split)}' is not train, val or test. Correct "
            "it or, for splits under other names, read the file with a load.py."
        )


def sheet_in(
    path: PurePosixPath, raw: bytes, options: Reading, beside_images: bool
) -> Sheet | None:
    """None if it has no labels, or nothing beside them."""
    rows, named = rows_of(raw, str(path)), options.columns or Columns()
    top = list(itertools.islice(rows, TITLE_ROWS + SAMPLE_ROWS))
    for index, row in enumerate(top[:TITLE_ROWS]):
        everything = itertools.chain(top[index:], rows)
        if roles := _roles(row, named):
            label, split, others = roles
            sample = [later for later in top[index:] if later.cells != row.cells]
            content, inputs = _inputs(row, others, sample, options, beside_images)
            if inputs:
                body = (later for later in everything if later.cells != row.cells)
                return Sheet(path, body, content, inputs, label, split, row)
        if named.input or named.split or named.label not in (None, *ENDS):
            continue
        if len(row.cells) == 2 and is_image(PurePosixPath(row.cells[0])):
            above = top[index - 1].headings if index else []
            if len(above) == 2 and above[0] in PATHS:  # a header, whose other column is no label
                return None
            return Sheet(path, everything, "paths", [0], 1)
        # The rest has no header, or one that only numbers its columns, as pandas writes.
        start = int(not row.cells[0] and _counts(row.cells[1:]))
        if len(row.cells) > (1 if named.label else FEWEST_PIXELS):
            if named.label and _is_words(
                *row.cells[1:-1] or [row.cells[-(named.label == "first")]]
            ):
                return labelled(
                    Sheet(path, everything, "text", range(1, len(row.cells)), 0), named.label
                )
            if None in map(number, row.cells[1:-1]) or _is_words(row.cells[0], row.cells[-1]):
                return None
            if _counts(row.cells[start:]):
                next(everything)
            sheet = Sheet(path, everything, "numbers", range(start + 1, len(row.cells)), start)
            return labelled(replace(sheet, is_label_sure=bool(named.label)), named.label or "first")
    return None


def labelled(sheet: Sheet, end: str) -> Sheet:
    """Of one with no header, whose label is so far taken to come first."""
    if end == "first":
        return sheet
    return replace(sheet, inputs=range(sheet.label, sheet.inputs[-1]), label=sheet.inputs[-1])


def end_with_the_label(sheet: Sheet) -> str:
    """The first, unless the last column looks as much like labels. It uses up the sheet's rows."""
    columns = sheet.label, sheet.inputs[0], sheet.inputs[-1] - 1, sheet.inputs[-1]
    cells = [[row.cell(column) for column in columns] for row in sheet.rows]
    first, second, last_but_one, last = (Counter(row[at] for row in cells) for at in range(4))

    def may_be_labels(counts: Counter[str]) -> bool:
        is_whole = all(value is None or value.is_integer() for value in map(number, counts))
        return is_whole and 2 <= len(counts) <= len(cells) / 2

    if not may_be_labels(last):
        return "first"
    if not may_be_labels(first) or _is_words(*last):
        return "last"
    # A column that has just its neighbour's values is one feature among others.
    is_background = max(last.values()) > BACKGROUND_SHARE * len(cells)
    is_finer = len(last) > len(first) and set(first) != set(second)
    if is_background or is_finer or set(last) == set(last_but_one):
        return "first"
    raise UserError(
        f"{sheet.path} has no header, and both its first and its last column could be the label. "
        "Say which, with columns: {label: first} or columns: {label: last}."
    )


def _counts(cells: Sequence[str]) -> bool:
    """0, 1, 2, … or 1, 2, 3, …"""
    return any(cells == [str(n) for n in range(start, start + len(cells))] for start in (0, 1))


def _is_numbers(words: Sequence[str]) -> bool:
    """One, or an image's worth in one cell."""
    return not 1 < len(words) < FEWEST_PIXELS and None not in map(number, words)


def _is_words(*cells: str) -> bool:
    return all(number(cell) is None for cell in cells)


def why_no_sheet(path: PurePosixPath, raw: bytes, options: Reading) -> str:
    top = list(itertools.islice(rows_of(raw, str(path)), TITLE_ROWS))
    if not top:
        return f"{path} is empty."
    header, named = max(top, key=lambda row: len(row.cells)), options.columns or Columns()
    for name in filter(None, [named.label, named.split, *(named.input or [])]):
        if _column(header, [name]) is None:
            return f"columns: {path} has no column '{name}'. {suggest(name, header.cells)}"
    if _roles(header, named):
        return (
            f"{path} has labels, but no known column of paths, pixels, features or text. Name it, "
            "as in columns: {input: HEADING}."
        )
    others = [cell for cell in header.cells if heading(cell) not in (*PATHS, *SPLITS, *TEXTS)]
    if not others:
        return f"no column of {path} holds labels. Add one, called label."
    example = others[-1][:40] if _is_words(header.cells[0]) else "first"
    return (
        f"{path} has no column called label. Give it a header, or name the column, as in "
        f"columns: {{label: {example}}}."
    )


def _column(header: Row, wanted: Sequence[str]) -> int | None:
    """The first of these that it has. Letter case and punctuation count only between twins."""
    for name in wanted:
        if name in header.cells:
            return header.cells.index(name)
        if heading(name) in (words := header.headings):
            return words.index(heading(name))
    return None


def _roles(header: Row, named: Columns) -> tuple[int, int | None, list[int]] | None:
    """The columns of the label, the split and the possible inputs, if this row is a header."""
    label = _column(header, [named.label] if named.label else LABELS)
    split = _column(header, [named.split] if named.split else SPLITS)
    asked = [_column(header, [name]) for name in named.input or []]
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
    is_header = not numbers or (len(numbers) >= FEWEST_PIXELS and _counts(numbers))
    return others[0] if inputs and is_header and len(others) == 1 else None


def _inputs(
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
