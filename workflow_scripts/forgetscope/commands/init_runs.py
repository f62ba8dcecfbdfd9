"""`forgetscope init` on another library's results: a study with a cell for each experiment."""

import itertools
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from forgetscope.config.outside import RunsEntry
from forgetscope.config.schema import Scenario
from forgetscope.config.sets import FEWEST_SEQUENCES
from forgetscope.core.errors import UserError
from forgetscope.core.paths import typed_path
from forgetscope.outside.choosing import experiment_of, sort_out, used
from forgetscope.outside.finding import NoRunsError, runs_in
from forgetscope.outside.importing import found_table
from forgetscope.outside.logged import LoggedRun
from forgetscope.outside.naming import Namer
from forgetscope.report.outside import found_in_words
from forgetscope.tasks.task import is_unknown

TEMPLATE = """\
# A forgetscope study of runs that another program trained. `forgetscope check` says which runs are
# used, and `forgetscope run --cores 2` writes the report. The manual's page "Your code, as it is"
# lists the keys.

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
# Of the libraries' settings, those that name a method, and those that make a benchmark.
METHOD_KEYS = ("model_name", "approach", "method", "algorithm", "strategy", "model")
BENCHMARK_KEYS = (
    "dataset",
    "datasets",
    "benchmark",
    "setting",
    "init_cls",
    "increment",
    "nc_first_task",
    "num_tasks",
)


def runs_at(source: str) -> list[LoggedRun]:
    """None if it is a dataset, which may well have a column called `sequence`."""
    try:
        return runs_in([source], strictly=False) if typed_path(source).exists() else []
    except NoRunsError:
        return []


def study_of_runs(source: str, found: Sequence[LoggedRun]) -> tuple[str, str]:
    """The config, and what was found."""
    settings: dict[str, list[str]] = {}
    said, most_orders = [], 0
    for setting, scenario, name, entry in _cells(source, found):
        try:
            own = [
                r for r in found if any(r.file.is_relative_to(typed_path(p)) for p in entry.runs)
            ]
            runs = sort_out(own, entry, scenario or "task", Namer())
        except UserError as error:
            said.append(f"{setting}/{name} is left out: {error}")
            continue
        orders = {tuple(own.tasks) for own in used(runs) if not is_unknown(own.tasks[0])}
        most_orders = max(most_orders, len(orders))
        said.append(f"{setting}/{name}: " + "\n  ".join(found_in_words(found_table(runs))))
        opening = f"scenario: {scenario}"
        if not scenario:
            opening = "scenario: class  # the files do not say. Change it if it was task or domain"
        lines = settings.setdefault(setting, [f"  {opening}", "  algorithms:"])
        lines += [f"    {json.dumps(name)}:", f"      runs: {_written(entry.runs)}"]
        lines += [f"      where: {_written(entry.where)}"] * bool(entry.where)
        lines += ["      # class_order: [4, 0, 5, 2, …]  # which the files lack"] * (not orders)
    if not settings:
        raise UserError("\n".join(said))
    lines = [line for name, own in settings.items() for line in (f"{json.dumps(name)}:", *own)]
    text = TEMPLATE.format(
        off="# " * (most_orders < FEWEST_SEQUENCES),
        settings="\n".join(" " * 6 + line for line in lines),
    )
    return text, "\n".join(said)


def _cells(
    source: str, found: Sequence[LoggedRun]
) -> Iterator[tuple[str, Scenario | None, str, RunsEntry]]:
    """Where a library writes both, the class-incremental results are taken."""
    has_class = {run.library for run in found if run.scenario == "class"}
    runs = [
        r
        for r in found
        if r.classifier != "nme" and not (r.scenario == "task" and r.library in has_class)
    ]
    groups: dict[str, list[LoggedRun]] = defaultdict(list)
    for run in runs:
        groups[json.dumps([run.library, experiment_of(run) or _home(source, run)])].append(run)
    taken: set[tuple[str, str]] = set()
    for own in groups.values():
        first, settings = own[0], experiment_of(own[0])
        benchmark = "-".join(
            settings[k] for k in BENCHMARK_KEYS if settings.get(k, "None") != "None"
        )
        setting = _name(benchmark, _name(first.library, "runs"))
        method = next(
            (settings[key] for key in METHOD_KEYS if key in settings), _home(source, first)
        )
        stem = _name(method, "mine")
        names = (stem + f"-{n}" * (n > 1) for n in itertools.count(1))
        taken.add((setting, name := next(n for n in names if (setting, n) not in taken)))
        # The whole source where the settings can tell, so that later runs are found anywhere in it.
        for path in (source, _common_path(own)):
            inside = (r for r in runs if r.file.is_relative_to(typed_path(path)))
            where = _telling_apart(settings, others := [run for run in inside if run not in own])
            if not any(run.settings.items() >= where.items() for run in others):
                yield setting, first.scenario, name, RunsEntry(runs=[path], where=where)
                break
        else:
            paths = list(dict.fromkeys(str(run.file) for run in own))
            yield setting, first.scenario, name, RunsEntry(runs=paths, where=where)


def _home(source: str, run: LoggedRun) -> str:
    """Files that hold no settings are told apart by their paths, less what numbers a run."""
    inside = str(run.file.relative_to(typed_path(source)).parent / run.file.stem).lower()
    words = re.sub(r"(seed|order|run)s?[-_=]?\d+|\b\d+\b|eval_results|csvlogs", "", inside)
    return _name(words, Path(source).resolve().stem)


def _common_path(runs: Sequence[LoggedRun]) -> str:
    """A folder where there is one, so that later runs are found too."""
    path = Path(os.path.commonpath([run.file for run in runs]) or ".")
    return str(path.parent if path.is_file() and runs[0].library != "a table" else path)


def _telling_apart(settings: dict[str, str], others: Sequence[LoggedRun]) -> dict[str, str]:
    where = {}
    for key in sorted(settings, key=lambda key: key not in METHOD_KEYS):
        if len(alike := [r for r in others if r.settings.get(key) == settings[key]]) < len(others):
            where[key], others = settings[key], alike
    return where


def _name(text: str, otherwise: str) -> str:
    return re.sub(r"[^\w+]+", "-", text.lower().removeprefix("a ")).strip("-_+") or otherwise


def _written(value: list[str] | dict[str, str]) -> str:
    return json.dumps(
        value[0] if isinstance(value, list) and len(value) == 1 else value, ensure_ascii=False
    )
