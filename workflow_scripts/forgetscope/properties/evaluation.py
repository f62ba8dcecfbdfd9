"""Evaluating a property's formula, for the listed tasks and for sequences of any others.

Listed tasks get a table of terms, in which any sequence and any relabelling can be looked up.
Other tasks are too many for that. Their terms are computed for many relabellings of the classes at
once, of which the first changes nothing.
"""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forgetscope.config.sets import FEWEST_SEQUENCES, SETS
from forgetscope.core.progress import Progress
from forgetscope.properties.relabelling import by_tasks
from forgetscope.properties.scores import Rows, checked, chunks, keys_of, totals
from forgetscope.properties.task2vec.composition import Members, places_of
from forgetscope.properties.task2vec.distance import Floats
from forgetscope.runtime.threads import side_by_side
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import lengths, names_in, task_set_of

VALUES_AT_ONCE = 2**20


class Formula(NamedTuple):
    """This is a property's term, as a function of its tasks and any position."""

    over: str  # a kind from scores.py
    term: Callable[..., Any]
    batched: Callable[..., Any] | None = None  # for many relabellings at once, if `term` cannot


class _OnDemand(dict[str, float]):
    def __init__(self, measure: Callable[[str], float]) -> None:
        self.measure = measure

    def __missing__(self, key: str) -> float:
        self[key] = self.measure(key)
        return self[key]


def tabulate(
    formula: Formula, tasks: Mapping[str, Any], longest: int, repeats: bool
) -> dict[str, float]:
    """Return the terms of the listed `tasks`. Those of whole sequences are computed when read."""

    def measure(key: str) -> float:
        words = key.split()
        position = [int(words.pop())] if formula.over == "positions" else []
        return checked(formula.term, [tasks[name] for name in words] + position)

    if formula.over == "sequence":
        return _OnDemand(measure)
    return {key: measure(key) for key in keys_of(formula.over, tasks, longest, repeats)}


def compose(
    formulas: Mapping[str, Formula],
    view: Callable[[Members], Any],
    pool: Pool,
    sequences: pd.DataFrame,
    relabellings: int,
    width: int = 1,
    threads: int = 1,
) -> dict[str, dict[str, Floats]]:
    """Return the values under each relabelling, by property and sequence with unlisted tasks.

    `view` makes what a formula gets for a task, which takes `width` numbers a relabelling.
    """
    found: dict[str, dict[str, Floats]] = {name: {} for name in formulas}
    is_tested = _to_compose(pool, sequences)
    classes = len(pool.classes)
    maps = np.vstack([np.arange(classes), by_tasks(classes, relabellings)])
    progress = Progress(", ".join(formulas)[:40], len(is_tested), "sequences")

    def values_of(alike: list[str]) -> Floats:
        names = names_in(alike[0])
        rows = np.array([list(map(names.index, names_in(text))) for text in alike])
        members = [places_of(pool.task(name), pool.classes) for name in names]
        needed = maps if any(map(is_tested.get, alike)) else maps[:1]
        size, parts = max(width, max(map(len, members)) ** 2), []
        for some in chunks(needed, len(needed) * size // VALUES_AT_ONCE):
            tasks = [view(some[:, places]) for places in members]
            parts.append([evaluate(f, tasks, rows, len(some)) for f in formulas.values()])
        return np.concatenate(parts, axis=2)

    # Orders of the same tasks share their terms.
    by_task_set = itertools.groupby(sorted(is_tested, key=task_set_of), key=task_set_of)
    groups = [list(group) for _, group in by_task_set]
    first = list(map(values_of, groups[:1]))  # which fills the tables that all of them read
    every = itertools.chain(first, side_by_side(values_of, groups[1:], threads))
    for alike, values in zip(groups, every, strict=True):
        for name, by_sequence in zip(formulas, values, strict=True):
            found[name].update(zip(alike, by_sequence, strict=True))
        progress.advance(len(alike))
    return found


def evaluate(
    formula: Formula, tasks: Sequence[Any], rows: Rows, count: int, exact: int = 1
) -> Floats:
    """Return the values of these orders of the `tasks`, with the shape (rows, count).

    Each of the `tasks` holds `count` relabellings, of which the first `exact` are summed exactly.
    """
    function = formula.batched or formula.term

    @functools.cache
    def term(*key: int) -> Any:
        if formula.over == "positions":
            return function(tasks[key[0]], key[1] + 1)
        return function(*(tasks[index] for index in key))

    def terms_of(*arguments: Rows) -> Floats:
        keys = np.hstack(arguments).tolist()
        terms = np.empty((len(keys), count))
        for index, key in enumerate(keys):
            terms[index] = term(*key)
        return terms

    return np.array([totals(formula.over, row[:, None], terms_of, slice(exact)) for row in rows])


def _to_compose(pool: Pool, sequences: pd.DataFrame) -> dict[str, bool]:
    """Return each sequence that is compared with an unlisted one, and whether it is tested."""
    is_tested: dict[str, bool] = {}
    for (name, _), alike in sequences.groupby(["set", lengths(sequences["sequence"])])["sequence"]:
        if not pool.lists_all(alike):
            needed = SETS[str(name)].correlated and alike.nunique() >= FEWEST_SEQUENCES
            is_tested |= {text: needed or is_tested.get(text, False) for text in alike}
    return is_tested
