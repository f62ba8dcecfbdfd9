"""The sets of sequences that a cell can train, and how each is trained."""

from typing import Literal, NamedTuple, get_args

SetName = Literal["random", "permuted", "extremes", "custom", "solo"]
SETS: tuple[SetName, ...] = get_args(SetName)
EXTREMES = ("high", "low", "standard")
# No sample of anything: these were chosen, or are single tasks.
NOT_CORRELATED = ("extremes", "solo")

RESERVED_SEEDS, FRESH_SEEDS = 1_000_000, 2_000_000


class Use(NamedTuple):
    first_seed: int = 0
    whole: bool = False  # one job trains all there are: only the data says how many
    validation: bool = False  # tested on held-out training images


# Beside the sets of a config, those that measure a cell's properties and try its predictor.
_USES = {
    "solo": Use(whole=True),
    "validation_solo": Use(RESERVED_SEEDS, whole=True, validation=True),
    "validation_pairs": Use(RESERVED_SEEDS, whole=True, validation=True),
    "fresh_random": Use(FRESH_SEEDS),
    "fresh_permuted": Use(FRESH_SEEDS),
    "seen_tasks": Use(),
    "unseen_tasks": Use(FRESH_SEEDS),
    "designed": Use(FRESH_SEEDS, whole=True),
}
PREDICTOR_SETS = ("fresh_random", "fresh_permuted", "seen_tasks", "unseen_tasks")


def use_of(set_name: str) -> Use:
    return _USES.get(set_name, Use())
