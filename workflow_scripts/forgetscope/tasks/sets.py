"""Drawing the sets of config/sets.py. A larger set always begins with the smaller one."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from forgetscope.config.sets import EXTREMES, SETS, Length
from forgetscope.core.errors import UserError
from forgetscope.core.seeding import numpy_stream
from forgetscope.runtime.plugins import built_in
from forgetscope.tasks.draws import distinct, ends_apart, random_orders, reorderings, usual_length
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.spelling import Speller
from forgetscope.tasks.task import Order, UnitTask, written

# Each sequence of a set, with the label that figures know it by, or "".
Orders = dict[Order, str]

TRIED_FOR_EXTREMES = 1000  # class orders
SAMPLED_FOR_VALIDATION = 600  # tasks or pairs of them, where there are too many to take all


def draw(set_name: str, pool: Pool, **arguments: Any) -> Orders:
    return dict(built_in(SETS[set_name].code)(pool, **arguments))


def random_set(
    pool: Pool,
    size: int,
    length: Length,
    seed: int,
    repeats: bool = False,
    purpose: str = "random",
    disjoint: float | None = None,
) -> Orders:
    stream = numpy_stream(seed, purpose)
    return _first(size, distinct(random_orders(pool, length, repeats, stream, disjoint)))


def permuted_set(
    pool: Pool,
    size: int,
    length: Length,
    seed: int,
    task_set: Sequence[str],
    featured: Sequence[Sequence[str]],
    task_sets: int = 1,
    repeats: bool = False,
) -> Orders:
    """Return orders of one or more task sets, which take turns."""
    spelled = Speller(pool, repeats).order
    given = [spelled(task_set, "sequences.task_set")] if task_set else []
    length = len(given[0]) if given else length
    drawn = random_orders(pool, length, repeats, numpy_stream(seed, "task set"))
    chosen = list(itertools.islice(distinct(itertools.chain(given, drawn), _tasks_of), task_sets))
    first = [spelled(order, "sequences.featured") for order in featured]
    for order in first:
        if _tasks_of(order) != _tasks_of(chosen[0]):
            raise UserError(
                f"sequences.featured: '{written(order)}' is not an order of the task set "
                f"'{written(sorted(chosen[0]))}'. Change it or task_set, or write featured: []."
            )
    each = (
        distinct(reorderings(pool, tasks, numpy_stream(seed, "permuted" + " again" * index)))
        for index, tasks in enumerate(chosen)
    )
    turns = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*each)))
    orders = _first(size, distinct(itertools.chain(first, turns)))
    return {order: "featured" * (order in first) for order in orders}


def balanced_set(
    pool: Pool, size: int, length: Length, seed: int, task_set: Sequence[str], repeats: bool = False
) -> Orders:
    """Return the rows of Williams' Latin squares, on the task set of `permuted`.

    In each square a task has every place once, and follows every other equally often.
    """
    [tasks] = permuted_set(pool, 1, length, seed, task_set, [], repeats=repeats)
    first, usual, last = ends_apart(pool, tasks)
    count, stream = len(usual), numpy_stream(seed, "balanced")
    zigzag = [(place + 1) // 2 * (-1) ** place for place in range(count)]
    rows = [[(start + step) % count for step in zigzag] for start in range(count)]
    rows += [row[::-1] for row in rows] * (count % 2)  # an odd number needs the mirror image too
    squares = (stream.permutation(count) for _ in itertools.count())
    orders = ((*first, *(usual[n[at]] for at in row), *last) for n in squares for row in rows)
    return _first(size, distinct(orders))


def extremes_set(
    pool: Pool,
    length: Length,
    complexity: Callable[[UnitTask], float] | None = None,
    references: Mapping[str, Sequence[str]] | None = None,
    repeats: bool = False,
) -> Orders:
    """Return the most and the least complex sequence, the standard one, and the `references`.

    Before the tasks are embedded, any order stands in for that of `complexity`.
    """
    count = min(usual_length(pool, length, repeats), pool.most_tasks)
    named = _extremes(pool, count, functools.cache(complexity or (lambda _: 0)))
    standard = pool.standard[:count]
    if len(standard) == count and (pool.cut or set(standard) <= set(pool.tasks)):
        named["standard"] = standard
    for name, spelled in sorted((references or {}).items()):
        key = f"sequences.references.{name}"
        if name in EXTREMES:
            raise UserError(f"{key}: a built-in sequence has this name. Choose another.")
        named[name] = Speller(pool, repeats).order(spelled, key)
    return {
        order: " and ".join(label for label in named if named[label] == order)
        for order in named.values()
    }


def _extremes(pool: Pool, length: int, complexity: Callable[[UnitTask], float]) -> dict[str, Order]:
    if pool.cut:
        tried = random_set(pool, TRIED_FOR_EXTREMES, length, 0, purpose="extremes")
        low, *_, high = sorted([*tried] * 2, key=lambda order: sum(map(complexity, order)))
        return {"high": high, "low": low}
    if length == len(pool.tasks) and not pool.is_of_pairs:  # every order is as complex as any
        return {}
    first, rest = pool.tasks[0], sorted(pool.tasks[1:], key=complexity)
    return {"high": (first, *rest[::-1][: length - 1]), "low": (first, *rest[: length - 1])}


def custom_set(pool: Pool, custom: Sequence[Sequence[str]], repeats: bool = False) -> Orders:
    orders: Orders = {}
    speller = Speller(pool, repeats)
    for number, spelled in enumerate(custom, start=1):
        order = speller.order(spelled, f"sequences.custom, sequence {number}")
        if order in orders:
            raise UserError(
                f"sequences.custom, sequence {number}: '{written(order)}' is listed twice, and "
                "would count twice in a correlation. Remove one."
            )
        orders[order] = ""
    return orders


def imported_set(pool: Pool, sequences: Iterable[str] = ()) -> Orders:
    return dict.fromkeys(map(pool.order, sequences), "")


def solo_set(pool: Pool, of: Mapping[str, Mapping[str, Any]] | None = None) -> Orders:
    """Return each listed task alone. Of unlisted ones, take those `of` these sets, or a sample."""
    if pool.tasks:
        return {(task,): "" for task in pool.tasks}
    if of is None:
        return _sample(pool, 1)
    return {(task,): "" for order in _all_of(pool, of) for task in order}


def tuning_set(
    pool: Pool,
    size: int,
    length: Length,
    seed: int,
    of: Mapping[str, Mapping[str, Any]],
    repeats: bool = False,
) -> Orders:
    """Return random sequences that are not `of` these sets, as far as there are such."""

    def drawn() -> Iterable[Order]:
        return distinct(random_orders(pool, length, repeats, numpy_stream(seed, "tuning")))

    taken = set(_all_of(pool, of))
    others = itertools.filterfalse(taken.__contains__, drawn())
    return _first(size, itertools.chain(others, filter(taken.__contains__, drawn())))


def _all_of(pool: Pool, sets: Mapping[str, Mapping[str, Any]]) -> list[Order]:
    return [order for name in sorted(sets) for order in draw(name, pool, **sets[name])]


def pairs_set(pool: Pool, repeats: bool = False) -> Orders:
    if pool.cut:
        return _sample(pool, 2, repeats)
    pairs = itertools.product(pool.tasks, repeat=2)
    return {pair: "" for pair in pairs if repeats or pair[0] != pair[1]}


def _sample(pool: Pool, length: int, repeats: bool = False) -> Orders:
    """Return sequences of so many tasks, each from anywhere in a random class order."""
    stream = numpy_stream("validation")
    some = (
        tuple(order[place] for place in sorted(stream.permutation(len(order))[:length]))
        for order in random_orders(pool, "all", repeats, stream)
    )
    return _first(SAMPLED_FOR_VALIDATION, distinct(some))


def fresh_permuted_set(
    pool: Pool, size: int, length: Length, seed: int, task_sets: int, repeats: bool = False
) -> Orders:
    """Return orders of several new task sets, since one may by chance be easy to predict."""
    orders: Orders = {}
    for drawn in random_set(pool, task_sets, length, seed, repeats, "fresh task sets"):
        shuffled = reorderings(pool, drawn, numpy_stream(seed, written(drawn)))
        orders |= _first(-(-size // task_sets), distinct(shuffled))
    return _first(size, orders)


def set_of_some_tasks(
    pool: Pool, size: int, length: Length, seed: int, held_out: bool, repeats: bool = False
) -> Orders:
    """Return sequences of a third of the tasks or of the others, or none if either is too few."""
    tasks = [pool.tasks[i] for i in numpy_stream(seed, "held out").permutation(len(pool.tasks))]
    count = usual_length(pool, length, repeats)
    cut = max(len(tasks) // 3, count)
    if len(tasks) - cut < count:
        return {}
    some = replace(pool, tasks=tasks[:cut] if held_out else tasks[cut:])
    return random_set(some, size, count, seed, repeats, "part")


fresh_random_set = partial(random_set, purpose="fresh")
seen_tasks_set = partial(set_of_some_tasks, held_out=False)
unseen_tasks_set = partial(set_of_some_tasks, held_out=True)


def orders_table(orders: Orders) -> pd.DataFrame:
    return pd.DataFrame({"sequence": map(written, orders), "label": orders.values()})


def _first(size: int, orders: Iterable[Order]) -> Orders:
    return dict.fromkeys(itertools.islice(orders, size), "")


def _tasks_of(order: Order) -> Order:
    return tuple(sorted(order))
