"""The eval_results.csv of Avalanche's CSVLogger."""

from collections.abc import Iterable, Iterator

from forgetscope.core.spreadsheets import Row, number
from forgetscope.outside.logged import LoggedRun, error_of, triangle
from forgetscope.outside.tables import index_in

COLUMNS = ("trainingexp", "evalexp", "evalaccuracy")


def read(header: Row, rows: Iterable[Row]) -> Iterator[LoggedRun]:
    """A logger that served several runs starts again from the first task."""
    trained, tested, accuracy = map(header.headings.index, COLUMNS)
    runs: list[tuple[str, dict[tuple[int, int], set[float | None]]]] = []
    before = 0
    for row in rows:
        # A test before any training, a second header, or a line that was cut off as it was written.
        if number(row.cell(trained)) is None or len(row.cells) < len(header.cells):
            continue
        step, position = index_in(row, trained), index_in(row, tested)
        if not runs or step < before:
            runs.append((row.place, {}))
        before = step
        runs[-1][1].setdefault((step, position), set()).add(error_of(number(row.cell(accuracy))))
    for place, tests in runs or [(header.place, {})]:
        errors = triangle({key: next(iter(own)) for key, own in tests.items()})
        # Many scripts test the tasks that are still to come, which shows how many there are.
        run = LoggedRun(place, "Avalanche", errors, 1 + max(map(max, tests), default=0))
        if tests and all(own == {1} for own in tests.values()):
            run.fault = "every accuracy is 0, as it is without accuracy_metrics(experience=True)"
        elif any(len(own) > 1 for own in tests.values()):
            run.fault = "it has two results for one test, as when two streams are evaluated"
        yield run
