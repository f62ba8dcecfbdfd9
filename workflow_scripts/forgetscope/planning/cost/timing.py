"""Timing a little work, and extending it to a lot."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import torch

ENOUGH_SECONDS = 1.0
SHARE = 0.02  # of a study's calls of some work, which may be spent on timing it
T = TypeVar("T")


def once(work: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    """Return a call's result and its seconds."""
    started, result = time.perf_counter(), work(*arguments)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return result, time.perf_counter() - started


def seconds(work: Callable[[], object], uses: float = math.inf) -> float:
    """Return the mean time of as many calls as it takes to see past the clock's noise.

    If the study has only so many `uses` of the work, it is not worth many calls.
    """
    spent, calls = once(work)[1], 1
    while spent < ENOUGH_SECONDS / 3 and calls < uses * SHARE:
        spent, calls = spent + once(work)[1], calls + 1
    return spent / calls


def extrapolated(work: Callable[[int], object], amount: int, uses: float = math.inf) -> float:
    """Return the seconds of work(amount), which takes a fixed time and then the same a unit."""
    one = seconds(lambda: work(1), uses)
    several = min(amount, max(4, int(ENOUGH_SECONDS / one)))
    if several == 1:
        return one
    each = max(0.0, seconds(lambda: work(several), uses) - one) / (several - 1)
    return one + each * (amount - 1)
