"""The .log of PyCIL and of PILOT. Runs are appended to it, aborted ones too."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

from forgetscope.core.spreadsheets import number
from forgetscope.outside.logged import (
    LoggedRun,
    entries_of,
    error_of,
    seed_in,
    whole_numbers,
)
from forgetscope.tasks.pool import cut_of

LINE = re.compile(r"\[(trainer|data_manager)\.py\] => (.*)")
Groups = dict[str, float | None]  # one line's errors: of 'total', 'new', '00-09' and so on


@dataclass
class _Stretch:
    """The lines of one run."""

    line: int
    settings: dict[str, str] = field(default_factory=dict)
    order: list[int] = field(default_factory=list)
    results: dict[str, list[Groups]] = field(default_factory=lambda: {"cnn": []})


def read(text: str, name: str) -> Iterator[LoggedRun]:
    """A run comes twice if it has two classifiers."""
    for own in _stretches(text):
        sizes = _sizes(own)
        for classifier, lines in own.results.items():
            run = LoggedRun(
                f"{name}, line {own.line}",
                "PILOT" if "backbone_type" in own.settings else "PyCIL",
                length=len(sizes),
                order=list(map(str, own.order)),
                sizes=sizes,
                seed=seed_in(own.settings),
                settings=own.settings,
                scenario="class",
                classifier=classifier,
            )
            if lines:
                _add_results(run, lines)
            yield run


def _stretches(text: str) -> list[_Stretch]:
    runs: list[_Stretch] = []
    for line, match in enumerate(map(LINE.search, text.splitlines()), start=1):
        said = match[2].strip() if match else ""
        key, colon, value = said.partition(":")
        is_result = key in ("CNN", "NME") and value.lstrip().startswith("{")
        is_setting = bool(colon and key.isidentifier() and match and match[1] == "trainer")
        is_order = bool(match and match[1] == "data_manager" and said.startswith("["))
        if not (is_setting or is_order):
            continue
        if not runs or (not is_result and _begins_anew(runs[-1], key, is_order)):
            runs.append(_Stretch(line))
        if is_order:
            runs[-1].order = whole_numbers(said)
        elif not is_result:
            runs[-1].settings |= {} if runs[-1].order else {key: value.strip()}
        elif value.endswith("}"):  # or the run was killed as it wrote this
            groups = {k: error_of(number(v), 100) for k, v in entries_of(value).items()}
            runs[-1].results.setdefault(key.lower(), []).append(groups)
    return runs


def _begins_anew(run: _Stretch, key: str, is_order: bool) -> bool:
    return bool(run.order) if is_order else key in run.settings


def _sizes(run: _Stretch) -> list[int]:
    first, later = (whole_numbers(run.settings.get(key, "")) for key in ("init_cls", "increment"))
    is_known = run.order and any(first) and any(later)
    return cut_of(len(run.order), first[0], later[0]) if is_known else []


def _add_results(run: LoggedRun, lines: list[Groups]) -> None:
    """PyCIL logs groups of ten classes, whatever its tasks are. Some give no task's error."""
    if not run.sizes:
        run.fault = "its log lacks init_cls, increment or the class order"
        return
    ends = list(itertools.accumulate(run.sizes))
    tasks = list(map(range, [0, *ends], ends))
    if len(lines) > len(tasks):
        run.fault = (
            f"it has {len(lines)} results for {len(tasks)} tasks, as if two runs wrote at once"
        )
        return
    for step, line in enumerate(lines):
        spans = (re.fullmatch(r"(\d+)-(\d+)", key) for key in line)
        groups = {range(int(s[1]), min(int(s[2]) + 1, ends[step])): line[s[0]] for s in spans if s}
        # Its loop leaves out a last group of one class.
        if not all(groups) or sum(map(len, groups)) < ends[step] - 1:
            run.fault = f"result {step + 1} is of other classes, as if two runs wrote at once"
            return
        row = [_of_whole_groups(task, groups) for task in tasks[: step + 1]]
        row[-1] = line.get("new", row[-1])
        row[0] = line.get("old", row[0]) if step == 1 else row[0]
        run.errors.append(row)
    totals = [total for line in lines if (total := line.get("total")) is not None]
    if len(totals) == len(tasks):
        run.measures = {"overall_error": totals[-1], "incremental_error": fmean(totals)}
        if run.final_error is None:
            run.measures["final_error"] = _mean_over_tasks(tasks, groups, lines[-1])


def _of_whole_groups(task: range, groups: dict[range, float | None]) -> float | None:
    """It takes every class to have as many test images."""
    own = {g: e for g, e in groups.items() if e is not None and g[0] in task and g[-1] in task}
    if sum(map(len, own)) < len(task):
        return None
    return round(fmean(own.values(), list(map(len, own))), 14)


def _mean_over_tasks(tasks: list[range], groups: dict[range, float | None], line: Groups) -> float:
    """Each earlier class has its group's error: exact if a group's tasks are of one size."""
    last, new = tasks[-1], line.get("new") or 0
    of_class: dict[int, float] = {}
    for group, error in groups.items():
        earlier = range(group.start, min(group.stop, last.start))
        mistakes = (error or 0) * len(group) - new * (len(group) - len(earlier))
        of_class |= dict.fromkeys(earlier, mistakes / max(1, len(earlier)))
    return min(1, max(0, fmean(fmean(of_class.get(place, new) for place in t) for t in tasks)))
