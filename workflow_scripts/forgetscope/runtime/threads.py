"""Sharing out work that frees Python's lock among the threads which the workflow gave a job."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
Result = TypeVar("Result")


def job_threads() -> int:
    given = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(given)) if given.isdecimal() else 1


def side_by_side(work: Callable[[T], Result], items: Iterable[T], threads: int) -> Iterator[Result]:
    """Yield the results in order. They do not depend on the number of threads."""
    return _pool(threads).map(work, items) if threads > 1 else map(work, items)


_pool = functools.cache(ThreadPoolExecutor)
os.register_at_fork(after_in_child=_pool.cache_clear)  # a fork has none of the threads
