"""Adding values to a grid, one at a time, until its best candidate lies inside."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import torch

from forgetscope.config.algorithms import Grid
from forgetscope.config.limits import COMBINATIONS
from forgetscope.config.methods import OwnLearner
from forgetscope.config.plugins import one_spelling
from forgetscope.config.study import Recipe
from forgetscope.core.errors import UserError
from forgetscope.core.progress import log
from forgetscope.methods.interface.base import settings_of
from forgetscope.models.architecture import Shape
from forgetscope.runtime.streams import Stream
from forgetscope.training.backends.building import build_learner
from forgetscope.training.backends.user_classes import all_settings, class_in
from forgetscope.training.grids import HIGH, End, Tuned

# More of such a count is nearly always better. Raising it would give one method a larger budget.
BUDGET = re.compile(r"memory|buffer|exemplar|(?<!batch_)size|replay|epoch|step|iter|sample|unit")
LARGEST_FACTOR, HALVINGS = 100, 6


def widened(
    trials: Tuned,
    recipe: Recipe,
    image_shape: Shape,
    limit: int,
    errors_of: Callable[[Grid], list[float | None]],
    name: str,
) -> Tuned:
    """Return the trials with up to `limit` more values a key. `errors_of` tries a grid."""
    failed: list[End] = []
    while end := _next_end(trials, recipe, limit, failed):
        key, values = end[0], trials.grid[end[0]]
        further = beyond(values, end[1], _is_whole(recipe, key, values))
        value = next((new for new in further if _takes(recipe, key, new, image_shape)), None)
        if value is None:
            trials = trials.model_copy(update={"closed": [*trials.closed, end]})
            continue
        log.info(f"Widening the grid of {name} with {key}: {value}")
        try:
            trials = trials.with_value(key, value, errors_of(trials.grid | {key: [value]}))
        except UserError as error:
            if not isinstance(recipe.learner, OwnLearner):
                raise
            # The user never asked for this value, so it must not stop the study.
            log.warning(f"The grid goes no further, since {key}: {value} fails. {error}")
            failed.append(end)
    return trials


def beyond(values: Sequence[float], side: int, is_whole: bool) -> Iterator[float]:
    """Yield the next value past one end, and then nearer ones in case that is out of range."""
    inwards = list(values[::-1] if side == HIGH else values)
    end, step = inwards[0], _step(inwards)
    bounds = [1] * (min(end, step) < 1 < max(end, step))  # where many a range ends
    for value in (step, *bounds, *(end + (step - end) / 2**n for n in range(1, HALVINGS))):
        if is_whole:
            value = end + math.copysign(max(1, int(abs(value - end))), step - end)
        if value * end > 0:  # at 0 a method turns into another
            yield one_spelling(float(f"{value:.12g}"))


def _step(inwards: list[float]) -> float:
    """Go on by the values' difference if they are evenly spaced, and otherwise by their ratio."""
    end, before, *rest = inwards
    is_even = bool(rest) and math.isclose(end - before, before - rest[0])
    if is_even or before <= 0 or end <= 0:
        return end + (end - before)
    outer = math.log(end / before)
    inner = math.log(before / rest[0]) if rest and rest[0] > 0 else outer
    # Taking up the step before the last goes on with 1, 3, 10, 30.
    factor = math.exp(inner if 2 / 3 < inner / outer < 3 / 2 else outer)
    step = end * min(max(factor, 1 / LARGEST_FACTOR), LARGEST_FACTOR)
    return round(step, 2 - math.floor(math.log10(min(abs(step - end), step, 100))))


def _next_end(trials: Tuned, recipe: Recipe, limit: int, failed: list[End]) -> End | None:
    """Return the open end that has gained the fewest values, so that the ends take turns."""

    def may_grow(key: str, side: int) -> bool:
        values = trials.grid[key]
        is_budget = BUDGET.search(key.lower()) and _is_whole(recipe, key, values)
        return (
            len(values) - len(trials.listed[key]) < limit
            and len(trials.errors) // len(values) * (len(values) + 1) <= COMBINATIONS
            and not (is_budget and side == HIGH)
        )

    def gained(end: End) -> int:
        values = trials.grid[end[0]]
        return (values[::-1] if end[1] == HIGH else values).index(trials.listed[end[0]][end[1]])

    ends = (end for end in trials.open_ends if may_grow(*end) and end not in failed)
    return min(ends, key=gained, default=None)


def _is_whole(recipe: Recipe, key: str, values: Sequence[float]) -> bool:
    """Say whether a setting is an integer. One with no annotation has its default's type."""
    if not isinstance(entry := recipe.learner, OwnLearner):
        return isinstance(getattr(entry, key), int)
    kind = class_in(entry.plugin, recipe.scenario)
    known = [*values, all_settings(kind, entry.settings)[key], settings_of(kind)[key][1]]
    return not any(isinstance(value, float) for value in known)


def _takes(recipe: Recipe, key: str, value: float, image_shape: Shape) -> bool:
    with suppress(ValueError, UserError):
        [varied] = recipe.varied({key: [value]})
        build_learner(varied, image_shape, Stream((0,), torch.device("cpu"))).start()
        return True
    return False
