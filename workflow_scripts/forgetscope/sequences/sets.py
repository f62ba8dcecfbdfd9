"""The sets of sequences. A larger set always begins with the smaller one."""

import math
from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from forgetscope.config.schema import SetName
from forgetscope.data.tasks import parse_task, task_name, unit_tasks
from forgetscope.errors import UserError
from forgetscope.seeding import numpy_stream

Order = tuple[str, ...]
# Each sequence of a set, with the label that figures know it by, or "".
Orders = dict[Order, str]
Classes = Mapping[int, str]


def random_set(classes: Classes, size: int, length: int, seed: int) -> Orders:
    return _draw_distinct(_enough_tasks(classes, length), length, size, {}, seed, "random")


def permuted_set(
    classes: Classes,
    size: int,
    length: int,
    seed: int,
    task_set: Sequence[str],
    featured: Sequence[Sequence[str]],
) -> Orders:
    if task_set:
        tasks = sorted(_parse(task_set, classes, "task_set"))
    else:
        [drawn] = _draw_distinct(_enough_tasks(classes, length), length, 1, {}, seed, "task set")
        tasks = sorted(drawn)
    first = {_parse(order, classes, "featured"): "featured" for order in featured}
    for order in first:
        if sorted(order) != tasks:
            raise UserError(
                f"sequences.featured: '{' '.join(order)}' is not an order of the task set "
                f"'{' '.join(tasks)}'. Change it or task_set, or write featured: []."
            )
    return _draw_distinct(tasks, len(tasks), size, first, seed, "permuted")


def extremes_set(
    classes: Classes, length: int, complexity: Mapping[str, float] | None = None
) -> Orders:
    """Before the tasks are embedded, their own order stands in for that of `complexity`."""
    first, *rest = _enough_tasks(classes, length)
    if complexity:
        rest.sort(key=complexity.__getitem__)
    named = {"high": [first, *rest[::-1][: length - 1]], "low": [first, *rest[: length - 1]]}
    numbers = sorted(classes)
    if len(numbers) >= 2 * length:
        named["standard"] = [task_name(numbers[2 * i : 2 * i + 2]) for i in range(length)]
    return {
        tuple(order): " and ".join(label for label in named if named[label] == order)
        for order in named.values()
    }


def custom_set(classes: Classes, custom: Sequence[Sequence[str]]) -> Orders:
    orders: Orders = {}
    for number, spelled in enumerate(custom, start=1):
        order = _parse(spelled, classes, f"custom, sequence {number}")
        if order in orders:
            raise UserError(
                f"sequences.custom, sequence {number}: '{' '.join(order)}' is listed twice, and "
                "would count twice in a correlation. Remove one."
            )
        orders[order] = ""
    return orders


DRAWS: dict[SetName, Callable[..., Orders]] = {
    "random": random_set,
    "permuted": permuted_set,
    "extremes": extremes_set,
    "custom": custom_set,
}


def orders_table(orders: Orders) -> pd.DataFrame:
    return pd.DataFrame({"sequence": map(" ".join, orders), "label": orders.values()})


def _enough_tasks(classes: Classes, length: int) -> list[str]:
    tasks = unit_tasks(classes)
    if length > len(tasks):
        raise UserError(
            f"sequences.length: a sequence of {length} distinct tasks is asked for, but "
            f"{len(classes)} classes give only {len(tasks)}. Set it to {len(tasks)} or less."
        )
    return tasks


def _draw_distinct(
    tasks: Sequence[str], length: int, size: int, first: Orders, seed: int, purpose: str
) -> Orders:
    """`size` different sequences that begin with `first`, or all there are if those are fewer."""
    stream = numpy_stream(seed, purpose)
    orders = dict(list(first.items())[:size])
    while len(orders) < min(size, math.perm(len(tasks), length)):
        orders.setdefault(tuple(tasks[i] for i in stream.permutation(len(tasks))[:length]), "")
    return orders


def _parse(spelled: Sequence[str], classes: Classes, key: str) -> Order:
    try:
        order = tuple(parse_task(task, classes) for task in spelled)
    except UserError as error:
        raise UserError(f"sequences.{key}: {error}") from None
    if not order:
        raise UserError(f"sequences.{key}: it has no tasks. Add some, or remove it.")
    for task in order:
        if order.count(task) > 1:
            raise UserError(f"sequences.{key}: the task {task} occurs twice. Remove one.")
    return order
