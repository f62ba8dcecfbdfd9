"""The file of a `custom` set: a row is one sequence, a task to a cell."""

import codecs
import csv
import re
from pathlib import Path

HEADING = re.compile(r"task[ _]?(\d*)", re.IGNORECASE)


def read_custom(given: object) -> object:
    """Replace a file's name with its rows, so that its contents count as part of the config."""
    if given in (0, "0"):
        return []
    if not isinstance(given, str):
        return given
    try:
        raw = Path(given).expanduser().read_bytes()
        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise ValueError(
            f"cannot read '{given}' ({error.strerror}). Give a CSV file or a list of sequences."
        ) from None
    except UnicodeError:
        raise ValueError(f"'{given}' is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    lines = csv.reader(text.splitlines(), delimiter=max(",;\t", key=text.count))
    sequences = []
    for line in lines:
        row = [cell.strip() for cell in line if cell.strip()]
        places = [int(match[1] or 0) for match in map(HEADING.fullmatch, row) if match]
        if len(places) < len(row):
            sequences.append(row)
        elif places != sorted(places):
            raise ValueError(
                f"'{given}' has the header {', '.join(row)}. Put its columns in order."
            )
    if not sequences:
        raise ValueError(f"'{given}' holds no sequences. Write one a row, as in 0v1,2v3,4v5.")
    return sequences
