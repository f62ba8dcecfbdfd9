"""`forgetscope init` on another library's results: a study with a cell for each experiment."""

import itertools
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from forgetscope.config.external import RunsEntry
from forgetscope.config.metrics import Unit
from forgetscope.config.sets import FEWEST_SEQUENCES
from forgetscope.core.errors import UserError
from forgetscope.core.paths import typed_path
from forgetscope.external.choosing import JudgedRun, sort_out, used
from forgetscope.external.finding import NoRunsError, runs_in
from forgetscope.external.grouping import (
    BENCHMARK_KEYS,
    METHOD_KEYS,
    NAMING_KEYS,
    RunGroup,
    grouped,
    groups_of,
    selection_of,
    under,
)
from forgetscope.external.importing import found_table
from forgetscope.external.logged import TABLE, AmbiguousError, LoggedRun
from forgetscope.external.naming import Namer
from forgetscope.external.rivals import NO_SCENARIO, Rival, check_fairness, depends_on_scenario
from forgetscope.external.scores import largest, may_be_percent, only_test_of, percentages_among
from forgetscope.report.external import found_in_words
from forgetscope.tasks.task import is_unknown

TEMPLATE = """\
# A forgetscope study of runs that another program trained. `forgetscope check` says which runs are
# used, and `forgetscope run` writes the report. docs/guides/other-programs.md
# explains the keys.

study: my-runs
studies:
  my-runs:
    # To relate the errors to the properties of the tasks, add a dataset and name it in a setting:
    # datasets:
    #   cifar: {{source: cifar100, tasks: {{classes: 10}}}}

    # These two need a method with three orders or more.
    {off}predictor: {{}}  # how well the errors of other orders can be predicted
    {off}design: {{}}  # easy and hard orders, and which to run next

    settings:
{settings}
"""
LARGEST_LOSS = 10  # a cross-entropy is seldom above it, and an error in percent often is
TO_ANSWER = "needs an answer in the config"


@dataclass
class _Cell:
    group: RunGroup
    entry: RunsEntry
    runs: list[JudgedRun] = field(default_factory=list)
    question: AmbiguousError | None = None

    @property
    def method(self) -> str:
        named = (self.group.settings[key] for key in METHOD_KEYS if key in self.group.settings)
        return next(named, self.group.home)

    @property
    def benchmark(self) -> str:
        words = "-".join(self.group.settings.get(key, "") for key in BENCHMARK_KEYS)
        return _name(words, _name(self.group.runs[0].library, "runs"))

    @property
    def scenario(self) -> str:
        """Return the scenario, for which a table may have a word that we do not know."""
        return self.group.runs[0].scenario or _name(self.group.settings.get("scenario", ""), "")

    @property
    def length(self) -> int:
        """Return the number of tasks, or 0 if that is not known."""
        length = len(used(self.runs)[0].tasks) if self.runs else 0
        return length if length > 1 else 0

    @property
    def orders(self) -> int:
        return len(
            {tuple(judged.tasks) for judged in used(self.runs) if not is_unknown(judged.tasks[0])}
        )


def runs_at(source: str) -> list[LoggedRun]:
    """Return no runs for a dataset, which may well have a column called `sequence`."""
    try:
        return runs_in([source], strictly=False) if typed_path(source).exists() else []
    except NoRunsError:
        return []


def study_of_runs(source: str, found: Sequence[LoggedRun]) -> tuple[str, str]:
    """Return the config's text, and what was found."""
    cells, left_out = _cells(source, found)
    if not cells:
        raise UserError("\n".join(left_out))
    settings: dict[str, dict[str, _Cell]] = {}
    for alike in _by_setting(cells):
        named = settings[_unused(alike[0].benchmark, settings)] = {}
        for cell in alike:
            stem = _name(cell.method, _name(Path(source).resolve().stem, "mine"))
            named[_unused(stem, named)] = cell
    lines, said = [], []
    for setting, named in settings.items():
        for name, cell in named.items():
            if cell.question:
                said.append(f"{setting}/{name} {TO_ANSWER}: {cell.question}")
            else:
                words = found_in_words(found_table(cell.runs))
                said.append(f"{setting}/{name}: " + "\n  ".join(words))
        scenario, questions = _scenario_line(named)
        said += [f"{setting} {TO_ANSWER}: {question}" for question in questions]
        lines += [f"{json.dumps(setting)}:", f"  {scenario}", "  algorithms:"]
        for name, cell in named.items():
            lines += [f"    {json.dumps(name)}:", *(" " * 6 + k for k in _keys(cell, named))]
    text = TEMPLATE.format(
        off="# " * (max(cell.orders for cell in cells) < FEWEST_SEQUENCES),
        settings="\n".join(" " * 6 + line for line in lines),
    )
    return text, "\n".join([*said, *left_out])


def _cells(source: str, found: Sequence[LoggedRun]) -> tuple[list[_Cell], list[str]]:
    """Return the cells, and why any are left out. Of a library's scenarios, `class` is taken."""
    has_class = {run.library for run in found if run.scenario == "class"} - {TABLE}
    runs = [run for run in found if not (run.scenario == "task" and run.library in has_class)]
    percentages = list(percentages_among(found))
    groups = list(groups_of(runs, typed_path(source)))
    # By the median, since one run's loss may explode.
    scored = ([largest(run) for run in percentages_among(group.runs)] for group in groups)
    are_no_losses = any(median(scores) > LARGEST_LOSS for scores in scored if scores)
    cells, left_out = [], []
    for group in groups:
        paths, where = selection_of(group, runs, source)
        unit: Unit | None = None
        if not percentages and any(map(may_be_percent, group.runs)):
            unit = "fraction"
        elif are_no_losses and not any(map(may_be_percent, group.runs)):
            unit = (
                "percent" if any(run.logs_errors and not run.unit for run in group.runs) else None
            )
        # A first task's own error does not fall as other tasks are learned.
        curves = filter(None, map(only_test_of, group.runs))
        is_one_test = any((curve[-1] or 0) < (curve[0] or 0) for curve in curves)
        cell = _Cell(group, RunsEntry(runs=paths, where=where, unit=unit, one_test_set=is_one_test))
        try:
            scenario = group.runs[0].scenario or "class"
            cell.runs = sort_out(under(found, paths), cell.entry, scenario, Namer())
        except AmbiguousError as question:
            cell.question = question
        except UserError as error:
            left_out.append(f"{cell.benchmark}/{_name(cell.method, 'mine')} is left out: {error}")
            continue
        cells.append(cell)
    return cells, left_out


def _by_setting(cells: list[_Cell]) -> Iterator[list[_Cell]]:
    """Yield the cells that share a benchmark, scenario and length, and so are ranked together."""
    for alike in grouped(cells, lambda cell: (cell.benchmark, cell.scenario)):
        by_length: dict[int, list[_Cell]] = {}
        longest = max(cell.length for cell in alike)
        for cell in alike:
            by_length.setdefault(cell.length or longest, []).append(cell)
        yield from by_length.values()


def _scenario_line(cells: dict[str, _Cell]) -> tuple[str, list[str]]:
    """Return the setting's line `scenario`, and what must be answered before it is ranked."""
    rivals = [Rival(name, cell.runs) for name, cell in cells.items() if cell.runs]
    scenario = next(iter(cells.values())).group.runs[0].scenario
    line, questions = f"scenario: {scenario}", []
    if not scenario and all(run.scores for cell in cells.values() for run in cell.group.runs):
        scenario, line = "domain", "scenario: domain  # tasks with names count alike"
    if not scenario and (len(rivals) < len(cells) or depends_on_scenario(rivals)):
        line = "# scenario: class  # or task, or domain. The files do not say"
        questions += [NO_SCENARIO] * depends_on_scenario(rivals)
    elif not scenario:
        line = "scenario: class  # the files do not say. Change it if it was task or domain"
    try:
        check_fairness(rivals, scenario or "class")
    except AmbiguousError as question:
        questions.append(str(question))
    return line, questions


def _keys(cell: _Cell, rivals: dict[str, _Cell]) -> Iterator[str]:
    entry = cell.entry
    yield f"runs: {_written(entry.runs)}"
    if entry.where:
        yield f"where: {_written(entry.where)}"
    apart = [f"{key} {value}" for key, value in entry.where.items() if key not in NAMING_KEYS]
    if apart and sum(other.method == cell.method for other in rivals.values()) > 1:
        title = f"{_name(cell.method, 'mine')} ({', '.join(apart)})"
        yield f"title: {_written([title])}"
    elif " " in cell.method and cell.method in entry.where.values():  # which a name would mangle
        yield f"title: {_written([cell.method])}"
    if re.search(r"\b(joint|upper.bound)\b", cell.method, re.IGNORECASE):
        yield "upper_bound: true  # so it stands apart in the tables"
    if entry.unit:
        yield f"unit: {entry.unit}  # a table's scores are fractions or percent"
    if entry.one_test_set:
        yield "one_test_set: true  # the only test that is logged seems to be of all the tasks"
    if cell.question:
        yield from [f"# {cell.question.line}  # if so. The files do not say"] * bool(
            cell.question.line
        )
    elif not cell.orders:
        yield "# class_order: [4, 0, 5, 2, …]  # which the files lack"
    if any(judged.is_missing for judged in cell.runs):
        yield "# unfinished: fail  # if they crashed. Or ignore, if they are still running"


def _unused(stem: str, taken: Collection[str]) -> str:
    names = (stem + f"-{n}" * (n > 1) for n in itertools.count(1))
    return next(name for name in names if name not in taken)


def _name(text: str, otherwise: str) -> str:
    return re.sub(r"[^\w+]+", "-", text.lower().removeprefix("a ")).strip("-_+") or otherwise


def _written(value: list[str] | dict[str, str]) -> str:
    return json.dumps(
        value[0] if isinstance(value, list) and len(value) == 1 else value, ensure_ascii=False
    )
