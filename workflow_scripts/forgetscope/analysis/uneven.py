"""The analysis of variance where sequences do not all have the same seeds. docs/method.md has more.

Every sequence counts alike, however many runs it has.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from forgetscope.analysis.anova import EXPONENT, ROUNDING, Anova, Estimate
from forgetscope.analysis.statistics import centred, standardised
from forgetscope.task2vec.distance import Floats


def anova_of(values: Floats, groups: Sequence[str] = ()) -> "Anova | Uneven":
    """`values` has a row for each sequence and a column for each seed, with NaN for no run."""
    counts = np.isfinite(values).sum(axis=1)
    if (counts == values.shape[1]).all():
        return Anova.of(values, groups)
    if (counts == 1).all():  # as with PyCIL, whose seed draws the order
        return Anova.of(np.nansum(values, axis=1, keepdims=True), groups)
    return Uneven(values, groups)


class Uneven:
    """It answers as an `Anova` does."""

    def __init__(self, values: Floats, groups: Sequence[str]) -> None:
        ran, means, count = np.isfinite(values), np.nanmean(values, axis=1), len(set(groups))
        n, counts = len(means), ran.sum(axis=1)
        self.mean, self.sequences, self.seeds = float(means.mean()), n, int(counts.max())
        self.groups = count if 1 < count < n else 1
        offsets = values - means[:, None]
        means = centred(means, groups) if self.groups > 1 else means
        self._of_means = _mean_square(np.square(means - self.mean).sum(), n - self.groups)
        within, free = float(np.nansum(np.square(offsets))), int(counts.sum()) - n
        self.seed_variance = _mean_square(within, free)

        # The seeds' effects, by least squares, once each sequence's mean is taken out.
        weights = ran / counts[:, None]
        normal, totals = np.diag(ran.sum(axis=0)) - ran.T @ weights, np.nansum(offsets, axis=0)
        effects, _, self._free_seeds, _ = np.linalg.lstsq(normal, totals, rcond=1e-9)
        runs = means[:, None] + offsets
        if 2 * self._free_seeds > free:  # too few seeds recur to tell their effects from the rest
            rest, free_rest, of_a_seed = within, free, 0.0
            left, free_left = np.nansum(np.square(runs - np.nanmean(runs))), counts.sum() - 1
        else:
            rest, free_rest = within - effects @ totals, free - self._free_seeds
            of_a_seed = max(0, self.seed_variance - _mean_square(rest, free_rest))
            left = np.nansum(np.square(runs - np.nanmean(runs, axis=0)))
            free_left = counts.sum() - ran.shape[1]
        between = free_left - free_rest - (self.groups - 1)
        self.p_of_sequences = _p(left - rest, between, rest, free_rest)

        # What the seeds' effects add to all the sequences' means alike, and so hide from them.
        each = float((1 / counts).mean())
        self._shared = of_a_seed * (n * np.square(weights.mean(axis=0)).sum() - each) / (n - 1)
        self.sequence_variance = max(0, self._of_means - self.seed_variance * each + self._shared)
        self._of_a_seed = of_a_seed

    @property
    def estimate(self) -> Estimate:
        parts = (self._of_means / self.sequences, self.sequences - self.groups)
        both = parts, (self._shared, max(1, self._free_seeds))
        total = sum(variance for variance, _ in both)
        spread = (
            sum((variance / total) ** EXPONENT / free for variance, free in both) if total else 1
        )
        return Estimate(self.mean, math.sqrt(total), 1 / spread)

    def needed(self, level: float, most: float = math.inf) -> tuple[float, float]:
        """As if every sequence had all its seeds."""
        n, k, rest = self.sequences, self.seeds, self.seed_variance - self._of_a_seed
        squares = rest + k * self.sequence_variance, rest + n * self._of_a_seed, rest
        return Anova(self.mean, n, k, self.groups, *squares).needed(level, most)


def ceiling(values: Floats) -> float:
    """The r of a perfect property with the sequences' means, given the noise between seeds."""
    anova, means = anova_of(values), np.nanmean(values, axis=1)
    if min(anova.sequences, anova.seeds) < 2 or not standardised(means).any():
        return math.nan
    return math.sqrt(min(1, anova.sequence_variance / means.var(ddof=1)))


def _mean_square(total: float, freedom: int) -> float:
    square = float(total / max(1, freedom))
    return square * (square > ROUNDING)


def _p(between: float, free: int, rest: float, free_rest: int) -> float:
    if free < 1:
        return math.nan
    above, below = _mean_square(between, free), _mean_square(rest, free_rest)
    return float(scipy.special.fdtrc(free, free_rest, above / below) if below else not above)
