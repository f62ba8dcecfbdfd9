"""A plain table of runs: a row for each test, or one with the final error of each run."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from forgetscope.config.limits import LENGTH
from forgetscope.config.section import split_tasks
from forgetscope.core.errors import UserError
from forgetscope.core.spreadsheets import Row, number
from forgetscope.outside.logged import LoggedRun, triangle

OF_A_TEST, OF_A_RUN = ("error", "accuracy"), ("finalerror", "finalaccuracy")
# Runs that differ in these are of different cells. Other columns may hold anything, such as a loss.
IDENTITIES = (
    *("method", "algorithm", "approach", "strategy", "model", "modelname"),
    *("dataset", "benchmark", "setting", "scenario"),
)
OURS = ("sequence", "seed", "step", "position", *OF_A_TEST, *OF_A_RUN)
MISSING = ("", "na", "n/a", "#n/a", "nan", "none", "null", "-", "–")
NEEDS = (
    "A table of runs has the columns sequence and seed, and either step, position and error (or "
    "accuracy), or final_error (or final_accuracy)."
)


class _Test(NamedTuple):
    row: Row
    step: int
    position: int
    value: float | None


def has_results(header: Row) -> bool:
    words = set(header.headings)
    return bool(words & {*OF_A_RUN} or ({"step", "position"} <= words and words & {*OF_A_TEST}))


def has_sequences(header: Row) -> bool:
    return "sequence" in header.headings and len(header.cells) > 1


def index_in(row: Row, column: int) -> int:
    value = number(row.cell(column))
    if value is None or not value.is_integer() or not 0 <= value <= LENGTH:
        raise UserError(
            f"{row.place}: '{row.cell(column)}' should be a task's number, up to {LENGTH:,}."
        )
    return int(value)


def read(header: Row, rows: Sequence[Row]) -> Iterator[LoggedRun]:
    words = header.headings
    has_tests = {"step", "position"} <= set(words) and any(word in words for word in OF_A_TEST)
    if not (name := next((w for w in (OF_A_TEST if has_tests else OF_A_RUN) if w in words), "")):
        raise UserError(f"{header.place}: a column is missing. {NEEDS}")
    for word in {"sequence", "seed", "step", "position", name}:
        if words.count(word) > 1:
            raise UserError(f"{header.place}: two columns are called {word}. Remove one.")
    column, tests = words.index(name), []
    for row in (row for row in rows if row.headings != words):
        if len(row.cells) > len(words):
            raise UserError(
                f"{row.place} has more fields than the header. Put quotes around a sequence or a "
                "number that holds commas."
            )
        at = [index_in(row, words.index(w)) if has_tests else 1 for w in ("step", "position")]
        tests.append(_Test(row, at[0], at[1], _value(row, column)))
    marked = "%" in "".join([header.cell(column), *(test.row.cell(column) for test in tests)])
    whole = 100 if marked or any((test.value or 0) > 1 for test in tests) else 1
    if whole > 1 and not marked and name == "finalaccuracy":
        for test in (test for test in tests if 0 < (test.value or 0) <= 1):
            raise UserError(
                f"{test.row.place}: {test.value} looks like a fraction, but other rows hold "
                "percentages. Use one or the other. If it is a percentage, put % in the header."
            )
    # Either may count from 0. A step 0 beside positions from 1 is a test before any training.
    first_position = min([1, *(test.position for test in tests)])
    last_step = max([0, *(test.step for test in tests)])
    last_position = max([0, *(test.position for test in tests)])
    is_early = min([1, *(test.step for test in tests)]) == 0
    first_step = 0 if is_early and last_step <= last_position - first_position else 1
    settings = _settings(tests, words)
    for own in _by_run(tests, words, settings):
        errors = {
            (test.step - first_step, test.position - first_position): (
                round(abs(name.endswith("accuracy") - test.value / whole), 14)
            )
            for test in own
            if test.value is not None and test.step >= first_step
        }
        run = _named(own[0].row, header, settings)
        if has_tests:
            run.errors = triangle(dict(errors))
            run.length = len(run.errors)
        elif errors:
            run.measures = dict.fromkeys(("final_error", "overall_error"), errors[0, 0])
        yield run


def _value(row: Row, column: int) -> float | None:
    if (text := row.cell(column)).casefold() in MISSING:
        return None
    value = number(text.strip("% \u00a0\u202f"))
    if value is None or not 0 <= value <= 100:
        raise UserError(f"{row.place}: '{text}' is no share from 0 to 1, and no percentage.")
    return value


def _settings(tests: list[_Test], words: list[str]) -> list[int]:
    """The columns that name an experiment, and any that alone tells apart runs which recur."""

    def counts(columns: list[int]) -> Counter[object]:
        naming = [*columns, *(at for at, word in enumerate(words) if word in ("sequence", "seed"))]
        return Counter((*map(test.row.cell, naming), test.step, test.position) for test in tests)

    named = [at for at, word in enumerate(words) if word in IDENTITIES]
    for at in (at for at, word in enumerate(words) if word not in (*IDENTITIES, *OURS)):
        plain, values = counts(named), len({test.row.cell(at) for test in tests})
        if values <= max(plain.values(), default=0) and len(counts([*named, at])) > len(plain):
            named.append(at)
    return named


def _by_run(tests: list[_Test], words: list[str], settings: list[int]) -> list[list[_Test]]:
    """A test that comes again begins another run of the same order and seed."""
    naming = [*settings, *(at for at, word in enumerate(words) if word in ("sequence", "seed"))]
    runs: list[dict[tuple[int, int], _Test]] = []
    latest: dict[tuple[str, ...], dict[tuple[int, int], _Test]] = {}
    for test in tests:
        key, at = tuple(map(test.row.cell, naming)), (test.step, test.position)
        if key not in latest or at in latest[key]:
            latest[key] = {}
            runs.append(latest[key])
        latest[key][at] = test
    return [list(run.values()) for run in runs]


def _named(row: Row, header: Row, settings: list[int]) -> LoggedRun:
    cells = dict(zip(header.headings, map(row.cell, range(len(header.cells))), strict=True))
    run = LoggedRun(row.place, "a table")
    for at, (title, word) in enumerate(zip(header.cells, header.headings, strict=True)):
        if word not in OURS:
            (run.settings if at in settings else run.remarks)[title.casefold()] = row.cell(at)
    if "sequence" in cells:
        # As Python prints a list, too.
        text = re.sub(
            r"[\[(](\d+(?:, *\d+)+)[])](?=.)|(?<=.)[\[(]([\d, ]+)[])]", _task, cells["sequence"]
        )
        words = split_tasks(re.sub(r"\s*(->|→|[;|>])\s*", ",", text.strip("[]()")))
        if not (order := [word.strip("'\"") for word in words if word]):
            raise UserError(f"{row.place} has no sequence. Fill it in on every row.")
        run.order = order
    if cells.get("seed"):
        if not (seed := re.fullmatch(r"(-?\d{1,18})(\.0)?", cells["seed"])):
            raise UserError(f"{row.place}: the seed '{cells['seed']}' is no plain whole number.")
        run.seed = int(seed[1])
    return run


def _task(classes: re.Match[str]) -> str:
    return "v".join(re.findall(r"\d+", classes[0]))
