"""Orders that an `OrderModel` calls easy or hard, and those that it would learn most from."""

import numpy as np
import pandas as pd

from forgetscope.analysis.order_model import OrderModel
from forgetscope.core.seeding import numpy_stream
from forgetscope.properties.scores import Rows
from forgetscope.tasks.task import written

LISTED = 5040  # the orders of seven tasks
CANDIDATES, SURVIVORS, OFFSPRING, FEWEST_ROUNDS = 1000, 20, 5, 100


def propose_orders(model: OrderModel, count: int, seed: int) -> pd.DataFrame:
    """Up to `count` rows for each `label`: easy, median, hard and next."""
    space, stream = model.space, numpy_stream(seed, "order design")
    drawn = space.random_rows(max(LISTED, count), stream)
    ranked = drawn[np.argsort(model.scores(drawn).round(12), kind="stable")]
    middle = max(0, len(ranked) - count) // 2
    chosen = {"easy": ranked, "median": ranked[middle:], "hard": ranked[::-1]}
    if space.every(len(drawn)) is None:
        for label, sign in (("easy", 1), ("hard", -1)):
            chosen[label] = _climb(model, chosen[label][: max(SURVIVORS, count)], sign, stream)
    chosen["next"] = _most_telling(model, stream.permutation(drawn), count)
    labelled = [(name, o) for name, rows in chosen.items() for o in space.orders(rows[:count])]
    table = pd.DataFrame([(name, written(o)) for name, o in labelled], None, ["label", "sequence"])
    return table.join(model(order for _, order in labelled))


def _climb(model: OrderModel, best: Rows, sign: int, stream: np.random.Generator) -> Rows:
    """As many rows as it starts from, from the lowest signed prediction up."""
    for _ in range(FEWEST_ROUNDS + len(model.space.positions)):  # a round moves two pieces
        varied = model.space.swapped(best.repeat(OFFSPRING, axis=0), stream)
        met = model.space.distinct(np.concatenate([best, varied]))
        best = met[np.argsort(sign * model.scores(met).round(12), kind="stable")[: len(best)]]
    return best


def _most_telling(model: OrderModel, rows: Rows, count: int) -> Rows:
    """Each in turn is the untried one whose run would most reduce the variance over all.

    That depends on where the runs are, and not on whether the errors there are high or low.
    """
    space = model.space
    done = set(map(bytes, space.placements(space.rows(model.orders))))
    untried = [bytes(placed) not in done for placed in space.placements(rows)]
    rows = rows[untried][: max(CANDIDATES, count)]
    covariance, noise = model.doubt(rows)
    picks: list[int] = []
    for _ in range(min(count, len(rows))):
        variances = covariance.diagonal() + noise
        gains = np.square(covariance).sum(axis=0) / variances
        gains[picks] = -1
        picks.append(pick := int(gains.round(9).argmax()))  # rounding must not break ties
        covariance = covariance - np.outer(covariance[pick], covariance[pick]) / variances[pick]
    return rows[picks]
