"""Mammoth's logs.pyd: a dictionary for each run, as Python prints it."""

import re
from collections.abc import Iterator
from pathlib import Path

from forgetscope.config.schema import Scenario
from forgetscope.core.spreadsheets import number
from forgetscope.outside.logged import (
    LoggedRun,
    entries_of,
    error_of,
    seed_in,
    triangle,
    whole_numbers,
)

RECORD = re.compile(r"^\{.*(?:\n(?!\{).*)*", re.MULTILINE)  # a long array wraps
ACCURACY = re.compile(r"accuracy_(\d{1,4})_task(\d{1,4})")
RESULTS = re.compile(r"acc(uracy|mean)_.*|.*_transfer|forgetting|.pu_memory_usage|\d+")
SCENARIOS: dict[str, Scenario] = {"class-il": "class", "task-il": "task", "domain-il": "domain"}


def read(text: str, path: Path) -> Iterator[LoggedRun]:
    # Only its folder tells a class-incremental result from the task-incremental one.
    folders = (SCENARIOS.get(part) for part in reversed(path.absolute().parts))
    scenario = next(filter(None, folders), None)
    line = start = 0
    for record in RECORD.finditer(text):
        line, start = line + text.count("\n", start, record.start()), record.start()
        entries = entries_of(record[0])
        errors = triangle(
            {
                (int(key[2]) - 1, int(key[1]) - 1): error_of(number(entries[key[0]]), 100)
                for key in filter(None, map(ACCURACY.fullmatch, entries))
            }
        )
        run = LoggedRun(
            f"{path}, line {line + 1}",
            "Mammoth",
            errors,
            len(errors),
            list(map(str, _class_order(entries))),
            seed=seed_in(entries),
            settings={key: value for key, value in entries.items() if not RESULTS.fullmatch(key)},
            scenario=scenario,
        )
        if not record[0].rstrip().endswith("}"):
            run.fault = "its record is cut short"
        elif entries.get("stop_after", "None") != "None":
            run.fault = "it was ended early, by stop_after"
        elif sorted(map(int, run.order)) != list(range(len(run.order))):
            run.fault = "its class_order is no order of the classes"
        yield run


def _class_order(entries: dict[str, str]) -> list[int]:
    """Mammoth stores each class's place, and ignores that unless it is told to permute."""
    places = whole_numbers(entries.get("class_order", ""))
    if entries.get("permute_classes", str(bool(places))) in ("True", "1"):
        is_whole = sorted(places) == list(range(len(places)))
        return sorted(range(len(places)), key=places.__getitem__) if is_whole else places
    count = len(places) or next(iter(whole_numbers(entries.get("num_classes", ""))), 0)
    return list(range(count)) if entries.get("dataset", "").startswith("seq-") else []
