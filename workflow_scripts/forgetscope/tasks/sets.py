"""Drawing the sets of config/sets.py. A larger set always begins with the smaller one."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from forgetscope.config.sets import EXTREMES, SETS
from forgetscope.core.errors import UserError
from forgetscope.core.seeding import numpy_stream
from forgetscope.runtime.plugins import built_in
from forgetscope.tasks.pool import Pool, task_of
from forgetscope.tasks.task import Order, UnitTask, written

# Each sequence of a set, with the label that figures know it by, or "".
Orders = dict[Order, str]


def draw(set_name: str, pool: Pool, **arguments: Any) -> Orders:
    return dict(built_in(SETS[set_name].code)(pool, **arguments))


def random_set(pool: Pool, size: int, length: int, seed: int, purpose: str = "random") -> Orders:
    return _draw_distinct(_enough_tasks(pool, length), length, size, {}, seed, purpose)


def permuted_set(
    pool: Pool,
    size: int,
    length: int,
    seed: int,
    task_set: Sequence[str],
    featured: Sequence[Sequence[str]],
) -> Orders:
    if task_set:
        tasks = sorted(pool.parse_order(task_set, "sequences.task_set"))
    else:
        [drawn] = _draw_distinct(_enough_tasks(pool, length), length, 1, {}, seed, "task set")
        tasks = sorted(drawn)
    first = {pool.parse_order(order, "sequences.featured"): "featured" for order in featured}
    for order in first:
        if sorted(order) != tasks:
            raise UserError(
                f"sequences.featured: '{written(order)}' is not an order of the task set "
                f"'{written(tasks)}'. Change it or task_set, or write featured: []."
            )
    return _draw_distinct(tasks, len(tasks), size, first, seed, "permuted")


def extremes_set(
    pool: Pool,
    length: int,
    complexity: Mapping[UnitTask, float] | None = None,
    references: Mapping[str, Sequence[str]] | None = None,
) -> Orders:
    """Before the tasks are embedded, their own order stands in for that of `complexity`."""
    first, *rest = _enough_tasks(pool, length)
    if complexity:
        rest.sort(key=complexity.__getitem__)
    named = {"high": [first, *rest[::-1][: length - 1]], "low": [first, *rest[: length - 1]]}
    numbers = sorted(pool.classes)
    standard = [task_of(numbers[2 * i : 2 * i + 2]) for i in range(length)]
    if set(standard) <= set(pool.tasks):
        named["standard"] = standard
    for name, spelled in sorted((references or {}).items()):
        key = f"sequences.references.{name}"
        if name in EXTREMES:
            raise UserError(f"{key}: a built-in sequence has this name. Choose another.")
        named[name] = list(pool.parse_order(spelled, key))
    return {
        tuple(order): " and ".join(label for label in named if named[label] == order)
        for order in named.values()
    }


def custom_set(pool: Pool, custom: Sequence[Sequence[str]]) -> Orders:
    orders: Orders = {}
    for number, spelled in enumerate(custom, start=1):
        order = pool.parse_order(spelled, f"sequences.custom, sequence {number}")
        if order in orders:
            raise UserError(
                f"sequences.custom, sequence {number}: '{written(order)}' is listed twice, and "
                "would count twice in a correlation. Remove one."
            )
        orders[order] = ""
    return orders


def solo_set(pool: Pool) -> Orders:
    return {(task,): "" for task in pool.tasks}


def pairs_set(pool: Pool) -> Orders:
    return dict.fromkeys(itertools.permutations(pool.tasks, 2), "")


def fresh_permuted_set(pool: Pool, size: int, length: int, seed: int, task_sets: int) -> Orders:
    """Orders of several new task sets, since one may by chance be easy or hard to predict."""
    orders: Orders = {}
    for drawn in random_set(pool, task_sets, length, seed, "fresh task sets"):
        orders |= _draw_distinct(
            sorted(drawn), length, -(-size // task_sets), {}, seed, written(drawn)
        )
    return dict(itertools.islice(orders.items(), size))


def set_of_some_tasks(pool: Pool, size: int, length: int, seed: int, held_out: bool) -> Orders:
    """Of a third of the tasks, or of the others. Empty if there are too few tasks for both."""
    tasks = [pool.tasks[i] for i in numpy_stream(seed, "held out").permutation(len(pool.tasks))]
    cut = max(len(tasks) // 3, length)
    if len(tasks) - cut < length:
        return {}
    return _draw_distinct(tasks[:cut] if held_out else tasks[cut:], length, size, {}, seed, "part")


fresh_random_set = partial(random_set, purpose="fresh")
seen_tasks_set = partial(set_of_some_tasks, held_out=False)
unseen_tasks_set = partial(set_of_some_tasks, held_out=True)


def orders_table(orders: Orders) -> pd.DataFrame:
    return pd.DataFrame({"sequence": map(written, orders), "label": orders.values()})


def _enough_tasks(pool: Pool, length: int) -> list[UnitTask]:
    tasks = pool.tasks
    if length > len(tasks):
        raise UserError(
            f"sequences.length: a sequence of {length} distinct tasks is asked for, but "
            f"there are only {len(tasks)}. Set it to {len(tasks)} or less."
        )
    return tasks


def _draw_distinct(
    tasks: Sequence[UnitTask], length: int, size: int, first: Orders, seed: int, purpose: str
) -> Orders:
    """`size` different sequences that begin with `first`, or all there are if those are fewer."""
    stream = numpy_stream(seed, purpose)
    orders = dict(list(first.items())[:size])
    while len(orders) < min(size, math.perm(len(tasks), length)):
        orders.setdefault(tuple(tasks[i] for i in stream.permutation(len(tasks))[:length]), "")
    return orders
