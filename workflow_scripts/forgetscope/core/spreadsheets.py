"""Users' CSV files, as spreadsheets and editors save them."""

import codecs
import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from forgetscope.core.errors import UserError

SNIFFED_LINES = 20
MAYBE_THOUSANDS = {m: re.compile(rf"^[-+−]?[1-9]\d{{0,2}}[{m}]\d{{3}}$", re.M) for m in ".,"}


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


class DecimalMarks:
    """Refuses a number such as 1.200 or 1,200, unless the others show what its mark means."""

    def __init__(self) -> None:
        self._has_decimal_commas = False
        self._doubtful: dict[str, tuple[str, str]] = {}  # by mark, the first place and cell

    def see(self, place: str, cells: Iterable[str]) -> None:
        line = "\n".join(cells)
        for mark, pattern in MAYBE_THOUSANDS.items():
            if mark not in self._doubtful and mark in line and (found := pattern.search(line)):
                self._doubtful[mark] = place, found[0]
        if "," in line and "," in MAYBE_THOUSANDS[","].sub("", line):
            self._has_decimal_commas = True

    def check(self) -> None:
        mark, name = (".", "point") if self._has_decimal_commas else (",", "comma")
        if mark in self._doubtful:
            place, cell = self._doubtful[mark]
            raise UserError(
                f"{place}: the {name} in '{cell}' may mark decimals or thousands. Save the numbers "
                "with decimal points, and no mark for thousands."
            )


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
