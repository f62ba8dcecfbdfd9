"""Users' CSV files, as spreadsheets and editors save them."""

import codecs
import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from forgetscope.core.errors import UserError

SNIFFED_LINES = 20


class Row(NamedTuple):
    place: str  # the file and line, for messages
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def headings(self) -> list[str]:
        return list(map(heading, self.cells))


def heading(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def number(text: str) -> float | None:
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def plain_name(text: str) -> str:
    """One spelling for what looks the same."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def rows_in(path: Path) -> Iterator[Row]:
    try:
        return rows_of(path.read_bytes(), str(path))
    except OSError as error:
        raise UserError(f"cannot read '{path}' ({error.strerror}).") from None


def rows_of(raw: bytes, name: str) -> Iterator[Row]:
    """Those that are not empty, with their cells stripped and no empty cells at the end."""
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = io.TextIOWrapper(io.BytesIO(raw), "utf-16" if wide else "utf-8-sig", newline="")
    try:
        first = list(itertools.islice(lines, SNIFFED_LINES))
        reader = csv.reader(
            itertools.chain(first, lines), delimiter=_delimiter(first), skipinitialspace=True
        )
        for line in reader:
            cells = [cell.strip() for cell in line]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(f"{name}, row {reader.line_num}", cells)
    except UnicodeError:
        raise UserError(f"'{name}' is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise UserError(f"'{name}' is not a CSV file ({error}).") from None


def _delimiter(lines: list[str]) -> str:
    """The one in most lines. Commas come last, since they may be decimal ones."""
    unquoted = re.sub(r'"[^"]*"', "", "".join(lines)).splitlines()
    return max("\t;,", key=lambda mark: sum(mark in line for line in unquoted))
