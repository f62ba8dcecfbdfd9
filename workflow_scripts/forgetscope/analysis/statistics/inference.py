"""The statistics of one property against one measure. docs/statistics.md explains each."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
import scipy  # but not scipy.stats, whose import takes a second
from numpy.typing import ArrayLike

from forgetscope.config.sets import FEWEST_SEQUENCES
from forgetscope.properties.task2vec.distance import Floats

SIGNIFICANCE = 0.05
# A column that varies by less than this share of its size varies by rounding alone.
CONSTANT_WITHIN = 1e-9


def correlate(values: ArrayLike, errors: ArrayLike, groups: int = 1) -> dict[str, float | str]:
    """Return r with its p and interval, or a `note` on why it is undefined.

    The values and the errors may have been `centred` in so many groups.
    """
    x, y = np.asarray(values, dtype=float), np.asarray(errors, dtype=float)
    if (size := len(x) - groups + 1) < FEWEST_SEQUENCES:
        return {"n": len(x), "note": f"fewer than {FEWEST_SEQUENCES} sequences"}
    for name, column in (("property", x), ("error", y)):
        if not standardised(column).any():
            return {"n": len(x), "note": f"the {name} is constant"}
    r = float(np.corrcoef(x, y)[0, 1])
    with np.errstate(divide="ignore", invalid="ignore"):  # for a perfect r, or only three points
        margin = scipy.special.ndtri(1 - SIGNIFICANCE / 2) / np.sqrt(size - 3)
        low, high = np.tanh(np.arctanh(r) + np.array([-margin, margin])) if size > 3 else (-1, 1)
    tied = standardised(np.stack([x, y])).round(9)  # where they differ by rounding
    return {
        "n": len(x),
        "r": r,
        "p": float(2 * scipy.special.betainc(size / 2 - 1, size / 2 - 1, (1 - abs(r)) / 2)),
        "ci_low": float(low),
        "ci_high": float(high),
        "spearman": float(np.corrcoef(pd.DataFrame(tied).rank(axis=1))[0, 1]),
        "note": "",
    }


def centred(values: Floats, groups: ArrayLike) -> Floats:
    """Return the values with each group along the last axis moved to the mean of all."""
    names, group = np.unique(groups, return_inverse=True)
    if len(names) == 1:
        return values
    member = group[:, None] == np.arange(len(names))
    means = values @ member / member.sum(axis=0)
    return np.asarray(values - means[..., group] + values.mean(axis=-1, keepdims=True))


def standardised(values: Floats) -> Floats:
    """Return the values centred along the last axis, with length 1, or 0 if they are constant.

    The product of two such vectors is their r.
    """
    offsets = values - values.mean(axis=-1, keepdims=True)
    varies = np.ptp(values, axis=-1) > CONSTANT_WITHIN * np.abs(values).max(axis=-1)
    lengths = np.where(varies, np.linalg.norm(offsets, axis=-1), np.inf)
    return np.asarray(offsets / lengths[..., None])


def p_relabel(
    r: ArrayLike, null: Iterable[Floats], errors: Floats, groups: Sequence[str] = ("",)
) -> Floats:
    """Return the p of each r with its row of `errors`, among the relabelled values in `null`."""
    targets = standardised(errors).T
    return permutation_p(r, lambda values: values @ targets, null, groups)


def permutation_p(
    observed: ArrayLike,
    statistic: Callable[[Floats], Floats],
    null: Iterable[Floats],
    groups: ArrayLike,
) -> Floats:
    """Return the chance of a statistic as large in size, on the `standardised` null values."""
    least = np.abs(observed) - CONSTANT_WITHIN
    _, numbered = np.unique(groups, return_inverse=True)  # once, since text sorts slowly
    as_large = np.concatenate(
        [np.abs(statistic(standardised(centred(some, numbered)))) >= least for some in null]
    )
    return np.asarray((1 + as_large.sum(axis=0)) / (1 + len(as_large)))


def partial_r(values: Floats, errors: Floats, given: Floats) -> float:
    """Return the r of the values and the errors, once `given` is taken out of both."""
    x, y, z = map(standardised, (values, errors, given))
    left = (1 - (x @ z) ** 2) * (1 - (y @ z) ** 2)
    return float((x @ y - (x @ z) * (y @ z)) / math.sqrt(left)) if left > 1e-12 else math.nan


def holm(p: Floats) -> Floats:
    """Return the p-values adjusted by Holm's method, which bounds the chance of any false one."""
    order = np.argsort(p)
    raised = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.asarray(np.minimum(1, raised)[np.argsort(order)])


def regression_band(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the least-squares line at each x, and the 95% confidence limits of that line."""
    offsets = x - x.mean()  # so that the errors of the slope and the intercept are independent
    line, covariance = np.polyfit(offsets, y, 1, cov=True)
    fit, variance = np.polyval(line, offsets), np.polyval(covariance.diagonal(), offsets**2)
    margin = np.asarray(scipy.special.stdtrit(len(x) - 2, 1 - SIGNIFICANCE / 2) * variance**0.5)
    return fit, fit - margin, fit + margin
