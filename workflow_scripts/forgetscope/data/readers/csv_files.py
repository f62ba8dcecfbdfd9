"""CSV files with a row an image: a label, and either a path or the pixels."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from forgetscope.config.datasets import Reading
from forgetscope.core.errors import UserError
from forgetscope.core.progress import log
from forgetscope.core.spreadsheets import Row, number, plain_name, rows_of
from forgetscope.data.arrays import Array, Part, class_name, from_arrays
from forgetscope.data.examples import Example, Found, in_use, split_named
from forgetscope.data.files import Files, gunzipped
from forgetscope.data.pictures import decode, is_image

LAYOUT = "a CSV with a `label` column and a `path` column or pixels"
SUFFIXES = (".csv", ".tsv", ".csv.gz")
# Headings, the likeliest first.
LABELS = ("label", "labels", "class", "classname", "category", "target", "y")
PATHS = ("path", "filepath", "imagepath", "filename", "file", "image", "imagename", "imageid", "id")
SPLITS = ("split", "subset", "set", "usage")
INDICES = ("", "id", "index", "unnamed0")
TITLE_ROWS, FEWEST_PIXELS = 10, 9


@dataclass
class Sheet:
    path: PurePosixPath
    rows: Iterator[Row]
    label: int
    split: int | None = None
    image: int | None = None  # the column of paths
    pixels: tuple[int, ...] = ()

    def split_of(self, row: Row, among_several: bool) -> str:
        if self.split is None:
            return (among_several and split_named(self.path.name)) or "train"
        if split := split_named(row.cell(self.split)):
            return split
        raise UserError(
            f"{row.place}: the split '{row.cell(self.split)}' is not train, val or test."
        )


def recognises(files: Files) -> bool:
    return bool(_sheets(files))


def read(files: Files, options: Reading) -> Found:
    sheets = _sheets(files)
    names = [split_named(sheet.path.name) for sheet in sheets]
    if len(sheets) > 1 and (None in names or len(set(names)) < len(names)):
        raise UserError(
            f"{', '.join(str(sheet.path) for sheet in sheets)} all have labels. Give one of them, "
            "or keep only one named train and one named test."
        )
    for path in set(filter(_is_csv, files)) - {sheet.path for sheet in sheets}:
        log.warning(f"Left out {path}, which is not {LAYOUT}")
    if all(sheet.pixels for sheet in sheets):
        parts = dict(part for sheet in sheets for part in _parts(sheet, len(sheets) > 1))
        used = [parts[s]._replace(is_test=test) for s, test in in_use(parts).items() if s in parts]
        return from_arrays(used, options.image_shape)
    return _listed_examples(sheets, files)


def listed_files(table: Path) -> dict[PurePosixPath, Path]:
    """The images that a CSV on its own names: beside it, or else under the working folder."""
    found = {}
    alone: Files = {PurePosixPath(table.name): table.read_bytes} if table.is_file() else {}
    for sheet in _sheets(alone):
        for row in sheet.rows if sheet.image is not None else ():
            name = _spelled(sheet, row)
            places = (table.parent / name, Path(name))
            if file := next(filter(Path.is_file, places), None):
                found[name] = file
    return found


def _is_csv(path: PurePosixPath) -> bool:
    name = path.name.lower()
    return name.endswith(SUFFIXES) and "submission" not in name  # Kaggle's has made-up labels


def _sheets(files: Files) -> list[Sheet]:
    found = (_sheet(path, gunzipped(files[path](), path)) for path in filter(_is_csv, files))
    return [sheet for sheet in found if sheet]


def _sheet(path: PurePosixPath, raw: bytes) -> Sheet | None:
    rows = rows_of(raw, str(path))
    for row in itertools.islice(rows, TITLE_ROWS):
        words = row.headings
        label, split, image = (
            next((words.index(word) for word in wanted if word in words), None)
            for wanted in (LABELS, SPLITS, PATHS)
        )
        others = [
            i for i, word in enumerate(words) if i not in (label, split) and word not in INDICES
        ]
        if label is not None:
            body = (later for later in rows if later.cells != row.cells)
            if image is not None and (len(others) < FEWEST_PIXELS or words[image] != "id"):
                return Sheet(path, body, label, split, image)
            if len(others) >= FEWEST_PIXELS:
                return Sheet(path, body, label, split, pixels=tuple(_in_order(others, words)))
        # With no header, the label comes first.
        everything = itertools.chain([row], rows)
        if len(words) > FEWEST_PIXELS:
            is_header = None in map(number, row.cells[1:])
            return (
                None if is_header else Sheet(path, everything, 0, pixels=(*range(1, len(words)),))
            )
        if len(words) == 2 and is_image(PurePosixPath(row.cells[0])):
            return Sheet(path, everything, 1, image=0)
    return None


def _in_order(columns: list[int], words: list[str]) -> list[int]:
    """Where columns are named pixel0, pixel1, …, only those, by their numbers."""
    numbers = {i: words[i].removeprefix("pixel") for i in columns if words[i].startswith("pixel")}
    if numbers and all(map(str.isdecimal, numbers.values())):
        return sorted(numbers, key=lambda column: int(numbers[column]))
    return columns


def _parts(sheet: Sheet, among_several: bool) -> Iterator[tuple[str, Part]]:
    splits: dict[str, list[tuple[Array, str, str]]] = defaultdict(list)
    width = max(*sheet.pixels, sheet.label, sheet.split or 0) + 1
    for row in sheet.rows:
        label = class_name(row.cell(sheet.label), row.place)
        padded = row.cells + [""] * (width - len(row.cells))
        pixels = _numbers([padded[column] for column in sheet.pixels], row)
        if (
            number(row.cell(width)) is not None
            and sheet.pixels[-1] == width - 1
            and not sheet.label
        ):
            raise UserError(f"{row.place} has more pixels than the first row.")
        splits[sheet.split_of(row, among_several)].append((pixels, label, row.place))
    if not splits:
        raise UserError(f"{sheet.path} has no rows under its header.")
    for split, rows in splits.items():
        images, labels, places = zip(*rows, strict=True)
        yield split, Part(np.stack(images), np.array(labels), False, str(sheet.path), places)


def _numbers(cells: list[str], row: Row) -> Array:
    try:
        return np.array(cells, dtype=np.float32)
    except ValueError:
        values = list(map(number, cells))
    if None in values:
        faulty = values.index(None)
        raise UserError(f"{row.place}: pixel {faulty} is '{cells[faulty]}', which is no number.")
    return np.array(values, dtype=np.float32)


def _spelled(sheet: Sheet, row: Row) -> PurePosixPath:
    return PurePosixPath(row.cell(sheet.image or 0).replace("\\", "/"))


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
