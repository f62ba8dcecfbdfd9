"""Spending a budget of runs on the search for easy and hard orders.

Most rounds train random orders, since extreme ones are alike and teach the model less. In each
later round it is fitted anew, and every order is the extreme of one plausible draw from it
(Thompson sampling). Each round has a seed of its own, or the model would learn one seed's luck.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from forgetscope.analysis.order_design import aimed
from forgetscope.analysis.order_limits import Allowed
from forgetscope.analysis.order_model import OrderModel
from forgetscope.config.schema import DesignSettings
from forgetscope.config.sets import SEARCH_SEEDS
from forgetscope.core.progress import log
from forgetscope.core.seeding import numpy_stream
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import Order, written

if TYPE_CHECKING:
    from forgetscope.runtime.checkpoints import Checkpoint

RANDOM_SHARE = 0.75
ROUNDS, TRIES, STEPS_A_PIECE, MOST_STEPS = 12, 8, 2, 300

Runs = Mapping[Order, Sequence[float]]


def search(
    runs: Runs,
    fit: Callable[[Runs], OrderModel],
    train: Callable[[list[Order], int], list[float]],
    pool: Pool,
    settings: DesignSettings,
    label: str,
    checkpoint: "Checkpoint",
) -> pd.DataFrame:
    """A row for each new run. `train` gives the final errors of some orders under a seed."""
    rounds: list[list[tuple[int, str, str, float]]] = checkpoint.restore([])
    sizes = list(map(len, np.array_split(range(settings.budget), min(ROUNDS, settings.budget))))
    space = fit(runs).space
    for number, size in list(enumerate(sizes))[len(rounds) :]:
        allowed, seed = Allowed(space, settings, pool), SEARCH_SEEDS + number
        allowed.stream = numpy_stream(settings.seed, "search", number)
        rows = allowed.random(size)
        aims = np.full(len(rows), "random")
        if number >= RANDOM_SHARE * len(sizes):
            known = defaultdict(list, {order: list(errors) for order, errors in runs.items()})
            for _, _, sequence, error in (row for own in rounds for row in own):
                known[pool.order(sequence)].append(error)
            model, signs = fit(known), np.resize([1, -1], len(rows))
            slopes = signs[:, None] * aimed(
                model.plausible_slopes(len(rows), allowed.stream), model, allowed
            )
            steps = min(MOST_STEPS, STEPS_A_PIECE * len(space.positions))
            cost = partial(model.scores, slopes=slopes.repeat(TRIES, axis=0))
            rows, aims = (
                allowed.descend(rows, cost, steps, TRIES),
                np.where(signs > 0, "easy", "hard"),
            )
        aim_of = dict(zip(space.orders(rows), aims.tolist(), strict=True))
        errors = train(list(aim_of), seed)
        rounds.append(
            [(seed, aim_of[o], written(o), e) for o, e in zip(aim_of, errors, strict=True)]
        )
        checkpoint.offer(rounds)
        means = pd.Series(errors).groupby(list(aim_of.values())).mean()
        said = ", ".join(f"{aim} orders {mean:.1%}" for aim, mean in means.items())
        log.info(f"{label}: search round {number + 1} of {len(sizes)}. Mean error of its {said}")
    checkpoint.save(rounds)
    columns = ["seed", "aim", "sequence", "final_error"]
    return pd.DataFrame([row for own in rounds for row in own], columns=columns)
