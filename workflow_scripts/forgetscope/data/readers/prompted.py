"""A language model's task: tables whose rows each give a prompt and its target."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np

from forgetscope.config.datasets import Columns, Reading
from forgetscope.core.errors import UserError, suggest
from forgetscope.core.progress import log
from forgetscope.core.spreadsheets import Row, under_header
from forgetscope.data.copies import set_aside
from forgetscope.data.dataset import Dataset, Split
from forgetscope.data.examples import in_use, split_choices, split_of_file
from forgetscope.data.files import Files
from forgetscope.data.labels import class_name, left_out, with_labels
from forgetscope.data.tables.formats import is_csv, open_table, typed_among
from forgetscope.data.tables.layout import TITLE_ROWS
from forgetscope.data.tables.roles import SPLITS, TEXTS, column_named, split_in
from forgetscope.data.texts import Text, keys_of
from forgetscope.data.unclear import UnclearError

INPUTS = ("input", "prompt", *TEXTS)  # the likeliest first
TARGETS = ("target", "output", "answer", "response", "completion", "summary", "label")
FIELD = re.compile(r"\{(\w[\w .-]*)\}")
ONLY_CLASS = {0: "texts"}
MOST_LABELS = 200  # more different targets are free text, in which "unknown" or -1 is an answer


def read(files: Files, options: Reading) -> Dataset:
    """Return the task as a dataset of one class, whose examples are keys of texts."""
    by_split: dict[str, list[Text]] = defaultdict(list)
    for path, of_the_file in _tables(files, options).items():
        for split, text in _examples(path, files, options):
            by_split[split or of_the_file].append(text)
    targets = {split: [text.target for text in texts] for split, texts in by_split.items()}
    is_test = in_use(with_labels(targets, options))
    marks = _marks([target for split in is_test for target in targets.get(split, ())], options)

    def turn(text: Text) -> bytes:
        """Return the key of a shuffle that no format or row order changes."""
        return hashlib.sha256(repr((options.seed, text.input)).encode()).digest()

    train, test = (
        sorted((t for t in by_split[split] if t.target not in marks), key=lambda t: (turn(t), t))
        for split in is_test
    )
    if is_drawn := not test:
        wanted = {0: max(1, round(options.test_fraction * len(train)))}
        aside = set_aside(list(map(turn, train)), [0] * len(train), wanted, 2)
        train, test = ([train[n] for n in np.flatnonzero(mask)] for mask in (~aside, aside))
    if len(train) < 2 or not test:
        raise UserError("it has too few different examples to train on some and test on others.")
    drawn = f". It has no test split, so {options.test_fraction:.0%} is set aside" * is_drawn
    log.warning(f"Read {len(train) + len(test):,} prompts, such as {train[0].input[:80]!r}{drawn}")
    trained = {text.input for text in train}
    if twins := sum(text.input in trained for text in test):
        log.warning(f"Warning: {twins} test prompts also occur among the training prompts")
    splits = (Split(keys_of(texts), np.zeros(len(texts), np.int64)) for texts in (train, test))
    return Dataset(ONLY_CLASS, next(splits), next(splits), is_drawn=is_drawn)


def _marks(targets: list[str], options: Reading) -> set[str]:
    """Return the targets that stand for no label."""
    if len(different := set(targets)) > MOST_LABELS and options.unlabelled is None:
        return set()
    names = {target: class_name(target, "") for target in different}
    marks = left_out(Counter(map(names.__getitem__, targets)), options, "prompts")
    return {target for target, name in names.items() if name in marks}


def _tables(files: Files, options: Reading) -> dict[PurePosixPath, str]:
    """Return the split of each file that is read."""
    if not (paths := list(filter(is_csv, files)) or typed_among(files)):
        raise UserError("it holds no table of JSON, JSON Lines, CSV or Parquet.")
    if len(paths) == 1:
        return {paths[0]: "train"}
    splits = {path: split for path in paths if (split := split_of_file(path, options))}
    if not splits:
        raise UnclearError(f"{', '.join(map(str, paths))} are all tables.", split_choices(paths))
    return splits


def _examples(path: PurePosixPath, files: Files, options: Reading) -> Iterator[tuple[str, Text]]:
    """Yield each row's split, if a column gives one, and its text."""
    named, table = options.columns or Columns(), open_table(path, files)
    targets = [given] if (given := named.target or named.label) else list(TARGETS)
    prompt = options.prompt or ""

    def is_header(row: Row) -> bool:
        return len(row.cells) > 1 and column_named(row.cells, targets) is not None

    if not (headed := under_header(table.rows(), is_header, TITLE_ROWS)):
        first = next((row.cells for row in table.rows() if row.cells[1:]), [])
        raise UserError(
            f"{path} has no column '{targets[0]}' of targets. Name it in columns.target. "
            + suggest("", first)
        )
    header, rows = headed
    if not rows:
        raise UserError(f"{path} has no rows under its header.")

    def column(*names: str) -> int:
        if (found := column_named(header.cells, names)) is None:
            raise UserError(f"{path} has no column '{names[0]}'. {suggest(names[0], header.cells)}")
        return found

    fields = {name: [column(name)] for name in FIELD.findall(prompt) if name != "input"}
    if "{input}" in prompt:
        fields["input"] = list(map(column, named.input)) if named.input else [column(*INPUTS)]
    if not fields:
        raise UserError("its prompt is the same for every example. Put {input} in it.")
    target = column(*targets)
    if any(target in columns for columns in fields.values()):
        raise UserError(f"its prompt holds the target, '{header.cells[target]}'. Take that out.")
    split = column(named.split) if named.split else column_named(header.cells, SPLITS[:1])
    names, pieces = dict(enumerate(table.class_names(target))), FIELD.split(prompt)
    for row in rows:
        if len(row.cells) > len(header.cells):
            raise UserError(f"{row.place} has more cells than the header. Put quotes around text.")
        if not (answer := row.cell(target)):
            raise UserError(f"{row.place}: the target is empty. Add it, or remove the row.")
        filled = {name: "\n".join(map(row.cell, columns)) for name, columns in fields.items()}
        text = "".join(filled[word] if at % 2 else word for at, word in enumerate(pieces))
        answer = names.get(int(answer), answer) if answer.isdecimal() else answer
        said = "" if split is None else split_in(row.cell(split), header.cells[split], row.place)
        yield said, Text(text, answer)
