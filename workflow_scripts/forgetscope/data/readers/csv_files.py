"""CSV files with a row an example: a label, and an image's path, a text or numbers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from forgetscope.config.datasets import Kind, Reading
from forgetscope.core.errors import UserError
from forgetscope.core.progress import log
from forgetscope.core.spreadsheets import Row, heading, number, plain_name
from forgetscope.data.arrays import Part, class_name, from_arrays
from forgetscope.data.examples import Example, Found, in_use, split_named
from forgetscope.data.files import Files, gunzipped
from forgetscope.data.on_disk import Array
from forgetscope.data.pictures import decode, holds_images, is_image
from forgetscope.data.sheets import FEWEST_PIXELS, Sheet, sheet_in, why_no_sheet

LAYOUT = "a CSV with a `label` column, and paths, pixels, features or text"
SUFFIXES = (".csv", ".tsv", ".csv.gz")
MAYBE_THOUSANDS = re.compile(r"[-−]?[1-9]\d{0,2},\d{3}")


def recognises(files: Files, options: Reading) -> bool:
    """Where there are no images, `read` can say what a CSV lacks."""
    is_meant = bool(options.columns) or not holds_images(files)
    return any(map(_is_csv, files)) if is_meant else bool(_sheets(files, options))


def read(files: Files, options: Reading) -> Found:
    if not (sheets := _sheets(files, options)):
        path = next(filter(_is_csv, files))
        raise UserError(why_no_sheet(path, gunzipped(files[path](), path), options))
    names = [split_named(sheet.path.name) for sheet in sheets]
    if len(sheets) > 1 and (None in names or len(set(names)) < len(names)):
        raise UserError(
            f"{', '.join(str(sheet.path) for sheet in sheets)} all have labels. Give one of them, "
            "or keep only one named train and one named test."
        )
    for path in set(filter(_is_csv, files)) - {sheet.path for sheet in sheets}:
        log.warning(f"Left out {path}, which is not {LAYOUT}")
    if any(sheet.content != sheets[0].content for sheet in sheets):
        held = " and ".join(f"{sheet.path} holds {sheet.content}" for sheet in sheets)
        raise UserError(f"{held}. Are they from one dataset?")
    if sheets[0].content == "paths":
        return _listed_examples(sheets, files)
    train = sheets[names.index("train") if "train" in names else 0]
    aligned = [_aligned(sheet, train) for sheet in sheets]
    parts = dict(part for sheet in aligned for part in _parts(sheet, len(sheets) > 1))
    used = [parts[s]._replace(is_test=test) for s, test in in_use(parts).items() if s in parts]
    found = from_arrays(used, options.image_shape, _kind_of(train, options))
    headed = [sheet for sheet in aligned if sheet.header]
    if found.kind == "vectors" and len({tuple(map(heading, s.headings)) for s in headed}) > 1:
        raise UserError(
            f"{' and '.join(str(sheet.path) for sheet in headed)} have different columns. "
            "Give them the same headings."
        )
    return found


def listed_files(table: Path, options: Reading) -> dict[PurePosixPath, Path]:
    """The images that a CSV on its own names: beside it, or else under the working folder."""
    found, path = {}, PurePosixPath(table.name)
    if table.is_file() and _is_csv(path):
        sheet = sheet_in(path, gunzipped(table.read_bytes(), path), options, beside_images=True)
        if sheet and sheet.content == "paths":
            for name in (_spelled(sheet, row) for row in sheet.rows):
                if file := next(filter(Path.is_file, (table.parent / name, Path(name))), None):
                    found[name] = file
    return found


def _is_csv(path: PurePosixPath) -> bool:
    name = path.name.lower()
    return name.endswith(SUFFIXES) and "submission" not in name  # Kaggle's has made-up labels


def _sheets(files: Files, options: Reading) -> list[Sheet]:
    """Beside images, a narrow table only describes them, unless the config says otherwise."""
    beside_images = holds_images(files)
    found = (
        sheet_in(path, gunzipped(files[path](), path), options, beside_images)
        for path in filter(_is_csv, files)
    )
    sheets = [sheet for sheet in found if sheet]
    if options.columns or options.kind in ("text", "vectors"):
        return sheets
    of_images = [s for s in sheets if s.content == "paths" or len(s.inputs) >= FEWEST_PIXELS]
    return of_images if of_images or beside_images else sheets


def _kind_of(sheet: Sheet, options: Reading) -> Kind | None:
    """None leaves it to the values."""
    if sheet.content == "text":
        return "text"
    if options.kind or options.image_shape:
        return options.kind
    if len(sheet.inputs) < FEWEST_PIXELS:
        return "vectors"
    return "images" if sheet.has_pixel_headings else None


def _aligned(sheet: Sheet, first: Sheet) -> Sheet:
    """With its columns in the order of the first sheet's."""
    columns = dict(zip(map(heading, sheet.headings), sheet.inputs, strict=False))
    wanted = list(map(heading, first.headings))
    if not wanted or sorted(columns) != sorted(wanted):
        return sheet
    return replace(sheet, inputs=[columns[word] for word in wanted])


def _parts(sheet: Sheet, among_several: bool) -> Iterator[tuple[str, Part]]:
    splits: dict[str, list[tuple[Array | str, str, str]]] = defaultdict(list)
    is_text = sheet.content == "text"
    commas: dict[bool, tuple[str, str]] = {}  # a place and a cell, by whether it is in doubt
    for row in sheet.rows:
        cells = sheet.inputs_in(row)
        content = " ".join(cells) if is_text else _numbers(cells, sheet, row)
        if not is_text and False not in commas and "," in "".join(cells):
            for cell in (cell for cell in cells if "," in cell):
                commas.setdefault(bool(MAYBE_THOUSANDS.fullmatch(cell)), (row.place, cell))
        label = class_name(row.cell(sheet.label), row.place)
        splits[sheet.split_of(row, among_several)].append((content, label, row.place))
    if not splits:
        raise UserError(f"{sheet.path} has no rows under its header.")
    if list(commas) == [True]:
        place, cell = commas[True]
        raise UserError(
            f"{place}: the comma in '{cell}' may mark decimals or thousands. Save the numbers "
            "with decimal points, and no mark for thousands."
        )
    for split, rows in splits.items():
        contents, labels, places = zip(*rows, strict=True)
        values = np.array(contents, dtype=object if is_text else np.float32)
        yield split, Part(values, np.array(labels), False, str(sheet.path), places, sheet.headings)


def _numbers(cells: list[str], sheet: Sheet, row: Row) -> Array:
    try:
        return np.array(cells, dtype=np.float32)
    except ValueError:
        values = list(map(number, cells))
    if None in values:
        faulty = values.index(None)
        column = f"'{sheet.headings[faulty]}'" if sheet.header else f"value {faulty}"
        if not cells[faulty]:
            raise UserError(f"{row.place}: {column} is missing. Add it, or remove the row.")
        raise UserError(
            f"{row.place}: {column} is '{cells[faulty][:40]}', which is no number. Correct it, or "
            "name the columns to read, as in columns: {input: [a, b]}."
        )
    return np.array(values, dtype=np.float32)


def _spelled(sheet: Sheet, row: Row) -> PurePosixPath:
    return PurePosixPath(row.cell(sheet.inputs[0]).replace("\\", "/"))


def _listed_examples(sheets: list[Sheet], files: Files) -> Found:
    find = _finder(files)
    rows: dict[tuple[PurePosixPath, str], tuple[str, Row]] = {}
    for sheet in sheets:
        for row in sheet.rows:
            key = find(sheet, row), sheet.split_of(row, len(sheets) > 1)
            if key in rows:
                raise UserError(f"{row.place} lists the image of {rows[key][1].place} again.")
            rows[key] = class_name(row.cell(sheet.label), row.place), row
    if not rows:
        raise UserError(f"{sheets[0].path} has no rows under its header.")
    if unlisted := sorted(set(filter(is_image, files)) - {path for path, _ in rows}):
        log.warning(f"Left out {len(unlisted)} images that no CSV lists, such as {unlisted[0]}")
    is_test, rank = in_use({split for _, split in rows}), {p: i for i, p in enumerate(files)}

    def example(path: PurePosixPath, split: str) -> Example:
        label, row = rows[path, split]
        place = f"{path} ({row.place})"
        return Example(label, is_test[split], lambda: decode(files[path](), place), place)

    ordered = sorted(rows, key=lambda key: rank[key[0]])
    return Found([example(path, split) for path, split in ordered if split in is_test])


def _finder(files: Files) -> Callable[[Sheet, Row], PurePosixPath]:
    """A path starts from its CSV. A bare name, with or without its extension, may lie anywhere."""
    by_name = defaultdict(list)
    for path in files:
        by_name[plain_name(f"/{path}")].append(path)
        for name in {path.name, path.stem} if is_image(path) else ():
            by_name[plain_name(name)].append(path)

    def find(sheet: Sheet, row: Row) -> PurePosixPath:
        name = _spelled(sheet, row)
        found = by_name.get(plain_name(f"/{sheet.path.parent / name}"))
        found = found or by_name.get(plain_name(str(name)), [])
        if len(found) != 1:
            problem = f"{len(found)} images are called" if found else "there is no image"
            raise UserError(
                f"{row.place}: {problem} '{name}'. Give its path from the CSV's folder."
            )
        return found[0]

    return find
