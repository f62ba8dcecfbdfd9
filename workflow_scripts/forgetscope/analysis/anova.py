"""Runs by sequence and seed, as a two-way analysis of variance. docs/method.md explains it.

    error = mean + the sequence's effect + the seed's effect + the rest

A seed has an effect of its own, since all its sequences start from the same weights.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from forgetscope.analysis.statistics import SIGNIFICANCE, centred
from forgetscope.task2vec.distance import Floats

# Satterthwaite's formula has 2 here, and with three seeds its 95% intervals cover as little as 92%.
EXPONENT = 1.25
POWER = 0.8
MOST_SEQUENCES, MOST_SEEDS = 10_000, 100  # that are ever advised
ROUNDING = 1e-24  # in a mean square


class Estimate(NamedTuple):
    """Of a mean, for drawing both the sequences and the seeds anew."""

    mean: float
    error: float  # its standard error
    freedom: float

    @property
    def margin(self) -> float:
        """Of its 95% interval."""
        return float(scipy.special.stdtrit(self.freedom, 1 - SIGNIFICANCE / 2) * self.error)

    @property
    def p(self) -> float:
        """Against a true mean of 0."""
        if self.error == 0:
            return float(self.mean == 0)
        return float(2 * scipy.special.stdtr(self.freedom, -abs(self.mean) / self.error))

    def less(self, other: Self) -> "Estimate":
        """Of independent runs, by Welch's formula."""
        error = math.hypot(self.error, other.error)
        spread = (
            sum((own.error / error) ** 4 / own.freedom for own in (self, other)) if error else 1
        )
        return Estimate(self.mean - other.mean, error, 1 / spread)


class Anova(NamedTuple):
    mean: float
    sequences: int
    seeds: int
    groups: int  # of sequences, whose means are taken as given
    # Mean squares. One with no degrees of freedom is 0.
    of_sequences: float
    of_seeds: float
    of_the_rest: float

    @classmethod
    def of(cls, values: Floats, groups: Sequence[str] = ()) -> Self:
        """`values` has a row for each sequence, and a column for each seed."""
        (n, k), count = values.shape, len(set(groups))
        if 1 < count < n:
            values = centred(values.T, groups).T
        else:
            count = 1
        offsets = values - values.mean()
        rows, columns = offsets.mean(axis=1, keepdims=True), offsets.mean(axis=0)
        sums = (
            k * np.square(rows).sum(),
            n * np.square(columns).sum(),
            np.square(offsets - rows - columns).sum(),
        )
        freedoms = n - count, k - 1, (n - count) * (k - 1)
        squares = (float(own / max(1, free)) for own, free in zip(sums, freedoms, strict=True))
        return cls(float(values.mean()), n, k, count, *(s * (s > ROUNDING) for s in squares))

    @property
    def sequence_variance(self) -> float:
        """With one seed, that seed's noise is in it."""
        return max(0, self.of_sequences - self.of_the_rest) / self.seeds

    @property
    def seed_variance(self) -> float:
        """Of one sequence's runs."""
        if self.seeds == 1:
            return math.nan
        return self.of_the_rest + (self.of_seeds - self.of_the_rest) / self.sequences

    @property
    def p_of_sequences(self) -> float:
        """The chance that seeds alone would set the sequences this far apart."""
        if self.sequences == self.groups or self.seeds == 1:
            return math.nan
        if not self.of_the_rest:
            return float(not self.of_sequences)
        free, ratio = self.sequences - self.groups, self.of_sequences / self.of_the_rest
        return float(scipy.special.fdtrc(free, free * (self.seeds - 1), ratio))

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.mean, *map(float, self._error()))

    def needed(self, level: float, most: float = math.inf) -> tuple[float, float]:
        """The sequences and seeds, at fewest runs, that would likely get a `p` below `level`.

        It takes the mean for the true one. Both are NaN if even `most` sequences would not do.
        """
        last = max(self.sequences, min(most, MOST_SEQUENCES)) if self.sequences > 1 else 1
        n = np.unique(np.geomspace(self.sequences, last, 200).round())[:, None]
        k = np.arange(self.seeds, max(self.seeds, MOST_SEEDS * (self.seeds > 1)) + 1)
        rest, seed = self.of_the_rest, max(0, self.of_seeds - self.of_the_rest) / self.sequences
        grown: Any = n, k, self.groups, rest + k * self.sequence_variance, rest + n * seed, rest
        error, freedom = Anova(self.mean, *grown)._error()
        reach = sum(scipy.special.stdtrit(freedom, share) for share in (1 - level / 2, POWER))
        runs = np.where(reach * error < abs(self.mean), n * k, np.inf)
        row, column = np.unravel_index(runs.argmin(), runs.shape)
        return (n[row, 0], k[column]) if np.isfinite(runs.min()) else (math.nan, math.nan)

    def _error(self) -> tuple[Any, Any]:
        """The mean's standard error, and its degrees of freedom. The fields may be arrays.

        Both mean squares hold the rest's variance, which must count once. It is taken from the
        one that is better known.
        """
        by_sequence, by_seed = self.sequences - self.groups, self.seeds - 1
        few, many = np.minimum(by_sequence, by_seed), np.maximum(by_sequence, by_seed)
        rough = np.where(by_seed <= by_sequence, self.of_seeds, self.of_sequences)
        fine = np.maximum(0, self.of_seeds + self.of_sequences - rough - self.of_the_rest)
        share = rough / np.maximum(rough + fine, ROUNDING)
        parts = ((share, few), (1 - share, many))
        freedom = 1 / sum(own**EXPONENT / np.maximum(1, free) for own, free in parts)
        error = np.sqrt((rough + fine) / (self.sequences * self.seeds))
        return np.where(many > 0, error, np.nan), freedom
