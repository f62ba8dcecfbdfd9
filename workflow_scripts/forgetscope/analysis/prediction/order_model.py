"""Predicts a sequence's final error from which tasks or classes came where, even with few runs.

It is a Gaussian process on each order's mean error, whose covariance is a weighted sum of

- a linear kernel for each group of features, such as which piece came last;
- a term for what is peculiar to an order, and one for the noise of its runs.

Twenty orders cannot settle the weights, so it averages over many *weightings* by their evidence.
The errors' level and scale have flat priors, and are integrated out.

Its prior mean is a `MatrixModel`, where the data say which classes are alike or the tasks are
named, and else a constant.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import scipy

from forgetscope.analysis.hardness import ROUNDING
from forgetscope.analysis.prediction.class_features import ClassFeatures, ClassSimilarity
from forgetscope.analysis.prediction.matrix_model import MOST_CLASSES, Features, MatrixModel
from forgetscope.analysis.prediction.memo import NO_MEMO, Memo
from forgetscope.analysis.prediction.order_features import OF_THE_GROUPING, OrderFeatures
from forgetscope.analysis.prediction.order_space import OrderSpace
from forgetscope.analysis.prediction.task_features import task_features
from forgetscope.config.sets import FEWEST_SEQUENCES
from forgetscope.core.errors import UserError
from forgetscope.core.seeding import numpy_stream
from forgetscope.properties.scores import Rows, chunks
from forgetscope.properties.task2vec.distance import Floats
from forgetscope.tasks.task import Order, written

MOST_ORDERS = 3000  # are fitted on, since the time goes with their cube
WEIGHTINGS, CONCENTRATION, REFINEMENTS = 512, 0.5, 12
VALUES_KEPT, ORDERS_AT_ONCE = 2**24, 150
NO_MISFIT = 1e-30  # keeps the evidence of constant errors finite

Runs = Mapping[Order, Sequence[float]]  # each order's final errors
Matrices = dict[Order, Floats]  # its mean errors by step and position, where they are known


def usable_orders(runs: Runs) -> list[Order]:
    """Return the orders of the commonest length, or a sample if they are very many."""
    done = [order for order in runs if len(runs[order])]
    length = max(Counter(map(len, done)).items(), key=lambda c: c[::-1], default=(0,))[0]
    orders = sorted((order for order in done if len(order) == length), key=written)
    if len(orders) < FEWEST_SEQUENCES:
        raise UserError(
            f"predicting needs runs of {FEWEST_SEQUENCES} or more orders of one length, "
            f"and there are {len(orders)}."
        )
    kept = numpy_stream("fitted orders").permutation(len(orders))[:MOST_ORDERS]
    return [orders[place] for place in sorted(kept)]


class OrderModel:
    def __init__(
        self,
        runs: Runs,
        similarity: ClassSimilarity | None = None,
        matrices: Matrices | None = None,
        by_size: bool = False,
        is_bounded: bool = True,
        memo: Memo = NO_MEMO,
    ) -> None:
        """Fit it to the `usable_orders` of the runs. `by_size` weighs tasks by their classes."""
        self._bounds = (0, 1) if is_bounded else (-np.inf, np.inf)
        self.orders = usable_orders(runs)
        self.space, count = OrderSpace.like(self.orders), len(self.orders)
        errors = pd.Series([sorted(runs[order]) for order in self.orders]).explode().astype(float)
        self._runs = errors.groupby(level=0).agg(["mean", "sem", "var", "size"])
        means, self._repeats = self._runs[["mean", "size"]].to_numpy(float).T
        rows, self._stepwise = self.space.rows(self.orders), None
        features = _of_matrices(self.space, similarity, bool(matrices))
        if features and np.ptp(means) > ROUNDING:  # a null control's do not vary
            sizes = np.bincount(self.space.positions).astype(float) ** by_size
            steps = _with_means(self.orders, matrices or {}, means, sizes)
            self._stepwise = MatrixModel(self.space, features, rows, steps, sizes, memo)
        # Held-out scores leave as much to explain as those of new orders will.
        self._prior_means = self._stepwise.held_out if self._stepwise else np.zeros(count)
        self._means = means - self._prior_means

        stream = numpy_stream("order model")
        self._features = OrderFeatures(self.space)
        typical = self._features(self.space.random_rows(200, stream))
        spreads = {name: group.var(axis=0).sum() for name, group in typical.items()}
        self._scales = {name: spread**-0.5 for name, spread in spreads.items() if spread > 1e-9}
        self._centres = {name: typical[name].mean(axis=0) for name in self._scales}
        self._known = self._scaled(rows)
        kernels = _kernels(self._known, self._known)
        weights = stream.dirichlet([CONCENTRATION] * (len(kernels) + 2), WEIGHTINGS)
        weights[:, -2] += 1e-4  # so that every covariance can be inverted
        if WEIGHTINGS * count**2 > VALUES_KEPT:  # many orders leave little doubt of the weights
            given = self._means, self._repeats, *self._known
            [weights] = memo("weights", given, lambda: [self._likeliest(kernels)])
        self._weights = weights
        fit = self._fit(kernels, weights)
        kriging, self._inverses, self._duals, self._misfits = fit
        self._log_determinants = np.linalg.slogdet(kriging).logabsdet
        self._shares = scipy.special.softmax(
            _evidence(self._log_determinants, self._misfits, count)
        )
        duals = (self._shares * weights[:, :-2].T) @ self._duals[:, :-1]
        self._coefficients = np.concatenate(list(map(np.matmul, duals, self._known)))
        self.coefficients = np.append(
            self._coefficients, self._stepwise.coefficients if self._stepwise else []
        )

    def __call__(self, orders: Iterable[Order]) -> pd.DataFrame:
        """Return the `predicted` final error of each, and a 95% interval for one new run of it."""
        rows = self.space.rows(orders)
        parts = chunks(rows, len(rows) // ORDERS_AT_ONCE)
        return pd.concat(map(self._predictions, parts), ignore_index=True).clip(*self._bounds)

    def means(self, orders: Iterable[Order]) -> Floats:
        """Return the `predicted` errors alone, which is much quicker."""
        level = self._means[0] + self._shares @ self._duals[:, -1]
        scores = self.scores(self.space.rows(orders), self.coefficients)
        return np.asarray((level + scores).round(12).clip(*self._bounds))

    def left_out(self) -> pd.DataFrame:
        """Return each order as predicted by the others, which alone also weigh the weightings.

        Its interval is for the mean of as many runs as it had, so `measured` tests it fairly.
        """
        count, duals = len(self.orders) - 1, self._duals[:, :-1]
        precisions = self._inverses.diagonal(axis1=1, axis2=2)[:, :-1]
        misfits = (self._misfits[:, None] - duals**2 / precisions).clip(NO_MISFIT)
        evidence = _evidence(self._log_determinants[:, None] + np.log(precisions), misfits, count)
        means, variances = self._means - duals / precisions, misfits / (count - 1) / precisions
        table = _mixture(
            scipy.special.softmax(evidence, 0), means + self._prior_means, variances, count
        ).clip(*self._bounds)
        table.insert(0, "sequence", list(map(written, self.orders)))
        return table.assign(measured=self._runs["mean"], measured_se=self._runs["sem"])

    def scores(self, rows: Rows, coefficients: Floats) -> Floats:
        """Return the predictions less a constant, unclipped, under these coefficients.

        They are one line for all the rows, or a line for each.
        """
        stepwise = [self._stepwise.features(rows)] if self._stepwise else []
        return np.asarray(np.vecdot(np.hstack([*self._scaled(rows), *stepwise]), coefficients))

    def varied_by(self, vary: str) -> Floats:
        """Return 1 for each coefficient that a design which varies this should heed, and else 0.

        To design a grouping alone, the search is blind to the order, which so stays random.
        """
        is_kept = [name in OF_THE_GROUPING for name in self._scales]
        heeded = np.repeat(is_kept, [group.shape[1] for group in self._known])
        heeded = np.append(heeded, self._stepwise.of_the_grouping if self._stepwise else [])
        return np.asarray(heeded if vary == "grouping" else np.ones_like(heeded), float)

    def posterior_draws(self, count: int, stream: np.random.Generator) -> Floats:
        """Draw coefficients from the posterior at the likeliest weighting, by Matheron's rule."""
        best, known = self._shares.argmax(), np.hstack(self._known)
        *weights, peculiar, noise = self._weights[best] * self._misfits[best] / len(known)
        variances = np.repeat(weights, [group.shape[1] for group in self._known])
        prior = stream.normal(0, np.sqrt(variances), (count, len(variances)))
        noises = stream.normal(0, np.sqrt(peculiar + noise / self._repeats), (count, len(known)))
        duals = (prior @ known.T + noises) @ self._inverses[best, :-1, :-1]
        explained = duals @ known * variances * len(known) / self._misfits[best]
        stepwise = [self._stepwise.posterior_draws(count, stream)] if self._stepwise else []
        return np.hstack([self._coefficients + prior - explained, *stepwise])

    def covariance(self, rows: Rows) -> tuple[Floats, float]:
        """Return the posterior covariance and a run's added variance, at the mean weighting."""
        new, weights = self._scaled(rows), self._shares @ self._weights
        inverse = self._fit(_kernels(self._known, self._known), weights[None])[1][0]
        across = _bordered(np.tensordot(weights[:-2], _kernels(new, self._known), 1))
        prior = np.tensordot(weights[:-2], _kernels(new, new), 1)
        return prior - across @ inverse @ across.T, weights[-2:].sum()

    def _scaled(self, rows: Rows) -> list[Floats]:
        """Return the groups of features, scaled so that each varies equally over random orders."""
        features = self._features(rows)
        return [(features[name] - self._centres[name]) * by for name, by in self._scales.items()]

    def _likeliest(self, kernels: Floats) -> Floats:
        """Return the likeliest weighting, by MacKay's fixed point."""
        weights = np.append(np.full(len(kernels), 0.5 / len(kernels)), [0.25, 0.25])
        noises = np.array([np.ones_like(self._repeats), 1 / self._repeats])
        for _ in range(REFINEMENTS):
            _, [inverse], [duals], [misfit] = self._fit(kernels, weights[None])
            inverse, duals = inverse[:-1, :-1], duals[:-1]
            explained = np.append(kernels @ duals @ duals, noises @ duals**2)
            expected = np.append(np.tensordot(kernels, inverse), noises @ inverse.diagonal())
            weights = weights * explained / expected.clip(NO_MISFIT) * len(duals) / misfit
            weights = (weights / max(weights.sum(), NO_MISFIT)).clip(1e-4)
        return weights[None]

    def _fit(self, kernels: Floats, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return, by weighting, the kriging matrix, its inverse, the duals and the misfit."""
        each, errors = np.arange(len(self._means)), np.append(self._means - self._means[0], 0)
        matrices = np.ones((len(weights), len(errors), len(errors)))
        matrices[:, :-1, :-1] = np.tensordot(weights[:, :-2], kernels, 1)
        matrices[:, each, each] += weights[:, -2:-1] + weights[:, -1:] / self._repeats
        matrices[:, -1, -1] = 0  # a border of ones leaves the level free
        inverses = np.asarray(np.linalg.inv(matrices), np.float64)
        duals = inverses @ errors
        misfits = (duals @ errors).clip(NO_MISFIT)
        return matrices, inverses, duals, misfits

    def _predictions(self, rows: Rows) -> pd.DataFrame:
        new, weights, count = self._scaled(rows), self._weights, len(self.orders)
        across = _bordered(np.tensordot(weights[:, :-2], _kernels(new, self._known), 1))
        means = self._means[0] + np.einsum("wrn,wn->wr", across, self._duals)
        if self._stepwise:
            means += self._stepwise.features(rows) @ self._stepwise.coefficients
        prior = weights[:, :-2] @ _kernels(new, new).diagonal(axis1=1, axis2=2)
        posterior = prior - (across @ self._inverses * across).sum(axis=2)
        # Means keep only a part of a run's noise. The scatter about them tells the rest.
        kept, spare = np.mean(1 / self._repeats), self._repeats - 1
        scatter = (self._runs["var"] * spare).sum() / max(1, spare.sum())
        noise = weights[:, -2:-1] + weights[:, -1:] * kept
        variances = (posterior + noise) * self._misfits[:, None] / (count - 1) + scatter * (
            1 - kept
        )
        return _mixture(self._shares[:, None], means, variances, count)


def _of_matrices(
    space: OrderSpace, similarity: ClassSimilarity | None, are_known: bool
) -> Features | None:
    """Return the features of single errors, if the runs' whole matrices can be learned from."""
    if len(space.pieces) > MOST_CLASSES or space.recurs:
        return None
    if not similarity:
        return task_features if are_known and not space.regroups else None
    if not space.regroups:
        return None
    likeness, confusion = (t.loc[space.pieces, space.pieces].to_numpy() for t in similarity)
    return ClassFeatures(likeness, confusion, space.length)


def _with_means(
    orders: Sequence[Order], matrices: Matrices, finals: Floats, weights: Floats
) -> Floats:
    """Return errors by order, step and position, with each step's mean as a last position."""
    is_tested = np.tri(len(orders[0]), dtype=bool)
    errors = np.array([matrices.get(order, is_tested * np.nan) for order in orders])
    means = (errors * weights).sum(axis=2, where=is_tested) / weights.cumsum()
    means[:, -1] = finals
    return np.dstack([np.where(is_tested, errors, np.nan), means])


def _kernels(left: list[Floats], right: list[Floats]) -> Floats:
    return np.stack([a @ b.T for a, b in zip(left, right, strict=True)])


def _bordered(across: Floats) -> Floats:
    return np.concatenate([across, np.ones((*across.shape[:-1], 1))], axis=-1)


def _evidence(log_determinants: Floats, misfits: Floats, count: int) -> Floats:
    """Return the logarithm of the marginal likelihood, less a constant."""
    return np.asarray(-(log_determinants + (count - 1) * np.log(misfits)) / 2)


def _mixture(shares: Floats, means: Floats, variances: Floats, count: int) -> pd.DataFrame:
    """Return the mean and interval of a mixture of each weighting's t, from `count` orders."""
    mean = (shares * means).sum(axis=0)
    spread = np.sqrt((shares * (variances + (means - mean) ** 2)).sum(axis=0))
    reach = scipy.special.stdtrit(count - 1, 0.975) * spread
    table = pd.DataFrame({"predicted": mean, "ci_low": mean - reach, "ci_high": mean + reach})
    return table.round(12)
