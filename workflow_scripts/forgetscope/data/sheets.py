"""Finding the table in a CSV, with or without a header."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from forgetscope.config.datasets import Columns, Reading
from forgetscope.core.errors import UserError, suggest
from forgetscope.core.progress import log
from forgetscope.core.spreadsheets import Row, heading, number, rows_of
from forgetscope.data.examples import split_named
from forgetscope.data.headers import (
    FEWEST_PIXELS,
    INDICES,
    PATHS,
    SPLITS,
    TEXTS,
    Content,
    column_named,
    counts_up,
    inputs_among,
    roles_in,
)
from forgetscope.data.pictures import is_image

ENDS = ("first", "last")  # where the label is, in a table with no header
NO_FEATURE = re.compile(r"(^|[\W_])(id|fold|train|test)$", re.IGNORECASE)
BACKGROUND_SHARE = 0.6  # a column with more of one value is a corner's pixel
TITLE_ROWS, SAMPLE_ROWS = 10, 20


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
        odd = [own for own in self.headings if NO_FEATURE.search(own)]
        if odd and self.content == "numbers":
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

    @cached_property
    def width(self) -> int:
        return len(self.header.cells) if self.header else 1 + max(self.label, *self.inputs)

    def inputs_in(self, row: Row) -> list[str]:
        width = self.width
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
        if roles := roles_in(row, named):
            label, split, others = roles
            sample = [later for later in top[index:] if later.cells != row.cells]
            content, inputs = inputs_among(row, others, sample, options, beside_images)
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
        start = int(not row.cells[0] and counts_up(row.cells[1:]))
        if len(row.cells) > (1 if named.label else FEWEST_PIXELS):
            if named.label and _is_words(
                *row.cells[1:-1] or [row.cells[-(named.label == "first")]]
            ):
                return labelled(
                    Sheet(path, everything, "text", range(1, len(row.cells)), 0), named.label
                )
            if None in map(number, row.cells[1:-1]) or _is_words(row.cells[0], row.cells[-1]):
                return None
            if counts_up(row.cells[start:]):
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


def _is_words(*cells: str) -> bool:
    return all(number(cell) is None for cell in cells)


def why_no_sheet(path: PurePosixPath, raw: bytes, options: Reading) -> str:
    top = list(itertools.islice(rows_of(raw, str(path)), TITLE_ROWS))
    if not top:
        return f"{path} is empty."
    header, named = max(top, key=lambda row: len(row.cells)), options.columns or Columns()
    for name in filter(None, [named.label, named.split, *(named.input or [])]):
        if column_named(header, [name]) is None:
            return f"columns: {path} has no column '{name}'. {suggest(name, header.cells)}"
    if roles_in(header, named):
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
