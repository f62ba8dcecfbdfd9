"""Predicts a sequence's final error from a few runs, knowing only which tasks came where.

It is a Gaussian process on each order's mean error, whose covariance is a weighted sum of

- a linear kernel for each group of features, such as which piece came last;
- a term for what is peculiar to an order, and one for the noise of its runs.

Twenty orders cannot settle the weights, so it averages over many *weightings* by their evidence.
The errors' level and scale have flat priors, and are integrated out.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from forgetscope.analysis.order_space import OrderSpace
from forgetscope.core.errors import UserError
from forgetscope.core.seeding import numpy_stream
from forgetscope.properties.scores import Rows
from forgetscope.task2vec.distance import Floats
from forgetscope.tasks.task import Order, written

FEWEST_ORDERS = 3
MOST_PAIRED = 30  # more pieces have too many pairs to learn
WEIGHTINGS, CONCENTRATION = 512, 0.5
VALUES_KEPT, ORDERS_AT_ONCE = 2**24, 150
NO_MISFIT = 1e-30  # keeps the evidence of constant errors finite


class OrderModel:
    def __init__(self, runs: Mapping[Order, Sequence[float]]) -> None:
        """`runs` are each order's final errors. Only orders of the commonest length are used."""
        done = [order for order in runs if len(runs[order])]
        self.length = max(Counter(map(len, done)).items(), key=lambda c: c[::-1], default=(0,))[0]
        self.orders = sorted((order for order in done if len(order) == self.length), key=written)
        if (count := len(self.orders)) < FEWEST_ORDERS:
            raise UserError(
                f"predicting needs runs of {FEWEST_ORDERS} or more orders of one length, "
                f"and there are {count}."
            )
        self.space = OrderSpace(self.orders)
        errors = pd.Series([sorted(runs[order]) for order in self.orders]).explode().astype(float)
        self._runs = errors.groupby(level=0).agg(["mean", "sem", "var", "size"])
        self._means, self._repeats = self._runs[["mean", "size"]].to_numpy(float).T

        stream = numpy_stream("order model")
        typical = _features(self.space, self.space.random_rows(200, stream))
        spreads = {name: group.var(axis=0).sum() for name, group in typical.items()}
        self._scales = {name: spread**-0.5 for name, spread in spreads.items() if spread > 1e-9}
        self._known = self._described(self.space.rows(self.orders))
        kernels = _kernels(self._known, self._known)
        weights = stream.dirichlet([CONCENTRATION] * (len(kernels) + 2), WEIGHTINGS)
        weights[:, -2] += 1e-4  # so that every covariance can be inverted
        if (most := max(1, VALUES_KEPT // count**2)) < WEIGHTINGS:
            # Many orders leave few weightings in doubt, and small parts of them find those quickly.
            parts = _parts(stream.permutation(count))
            evidence = [_evidence(*self._fit(kernels, weights, p)[2:], len(p)) for p in parts]
            weights = weights[np.argsort(-np.sum(evidence, axis=0), kind="stable")[:most]]
        self._weights = weights
        fit = self._fit(kernels, weights, np.arange(count))
        self._inverses, self._duals, self._volumes, self._misfits = fit
        self._shares = special.softmax(_evidence(self._volumes, self._misfits, count))
        duals = (self._shares * weights[:, :-2].T) @ self._duals[:, :-1]
        self._slopes = np.concatenate(list(map(np.matmul, duals, self._known)))

    def __call__(self, orders: Iterable[Order]) -> pd.DataFrame:
        """The `predicted` final error of each, and a 95% interval for one new run of it."""
        parts = _parts(self.space.rows(orders))
        return pd.concat(map(self._predictions, parts), ignore_index=True)

    def left_out(self) -> pd.DataFrame:
        """Each order as predicted by the others, which alone also weigh the weightings.

        Its interval is for the mean of as many runs as it had, so `final_error` tests it fairly.
        """
        count, duals = len(self.orders) - 1, self._duals[:, :-1]
        precisions = self._inverses.diagonal(axis1=1, axis2=2)[:, :-1]
        misfits = (self._misfits[:, None] - duals**2 / precisions).clip(NO_MISFIT)
        evidence = _evidence(self._volumes[:, None] + np.log(precisions), misfits, count)
        means, variances = self._means - duals / precisions, misfits / (count - 1) / precisions
        table = _mixture(special.softmax(evidence, axis=0), means, variances, count)
        table.insert(0, "sequence", list(map(written, self.orders)))
        return table.assign(final_error=self._means, final_error_se=self._runs["sem"])

    def scores(self, rows: Rows) -> Floats:
        """The predictions less a constant, unclipped. It is quick enough for a search."""
        return np.concatenate([np.hstack(self._described(p)) @ self._slopes for p in _parts(rows)])

    def doubt(self, rows: Rows) -> tuple[Floats, float]:
        """The posterior covariance, and the variance that a run adds, at the mean weighting."""
        new, weights = self._described(rows), self._shares @ self._weights
        everyone = np.arange(len(self.orders))
        inverse = self._fit(_kernels(self._known, self._known), weights[None], everyone)[0][0]
        across = _bordered(np.tensordot(weights[:-2], _kernels(new, self._known), 1))
        prior = np.tensordot(weights[:-2], _kernels(new, new), 1)
        return prior - across @ inverse @ across.T, weights[-2:].sum()

    def _described(self, rows: Rows) -> list[Floats]:
        """Scaled so that each group varies equally over random orders."""
        features = _features(self.space, rows)
        return [features[name] * scale for name, scale in self._scales.items()]

    def _fit(
        self, kernels: Floats, weights: Floats, part: Rows
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """By weighting: the kriging matrix's inverse, duals, log-determinant and misfit."""
        each, errors = np.arange(len(part)), np.append(self._means[part] - self._means[0], 0)
        matrices = np.ones((len(weights), len(errors), len(errors)))
        matrices[:, :-1, :-1] = np.tensordot(weights[:, :-2], kernels[:, part[:, None], part], 1)
        matrices[:, each, each] += weights[:, -2:-1] + weights[:, -1:] / self._repeats[part]
        matrices[:, -1, -1] = 0  # a border of ones leaves the level free
        inverses = np.asarray(np.linalg.inv(matrices), np.float64)
        duals = inverses @ errors
        misfits = (duals @ errors).clip(NO_MISFIT)
        return inverses, duals, np.linalg.slogdet(matrices).logabsdet, misfits

    def _predictions(self, rows: Rows) -> pd.DataFrame:
        new, weights, count = self._described(rows), self._weights, len(self.orders)
        across = _bordered(np.tensordot(weights[:, :-2], _kernels(new, self._known), 1))
        means = self._means[0] + np.einsum("wrn,wn->wr", across, self._duals)
        prior = weights[:, :-2] @ _kernels(new, new).diagonal(axis1=1, axis2=2)
        doubt = prior - (across @ self._inverses * across).sum(axis=2)
        # Means keep only a part of a run's noise. The scatter about them tells the rest.
        kept, spare = np.mean(1 / self._repeats), self._repeats - 1
        scatter = (self._runs["var"] * spare).sum() / max(1, spare.sum())
        noise = weights[:, -2:-1] + weights[:, -1:] * kept
        variances = (doubt + noise) * self._misfits[:, None] / (count - 1) + scatter * (1 - kept)
        return _mixture(self._shares[:, None], means, variances, count)


def _features(space: OrderSpace, rows: Rows) -> dict[str, Floats]:
    """Each group has a line for each row. They were chosen on replay methods with Fashion-MNIST.

    There, a term for each piece at each position, or for each pair of neighbours, only did harm.
    """
    count, position = len(space.pieces), np.arange(space.length, dtype=np.float64)
    used = np.arange(len(rows))[:, None], rows[:, : len(space.positions)]

    def by_piece(of_position: Floats) -> Floats:
        sums = np.zeros((len(rows), count, *of_position.shape[1:]))
        np.add.at(sums, used, of_position[space.positions])  # a task may recur
        return sums

    at = np.eye(space.length)
    features = {
        "present": by_piece(np.ones(space.length)),
        "first": by_piece(at[0]),
        "last": by_piece(at[-1]),
        "lateness": by_piece(position - position.mean()),
    }
    if count > MOST_PAIRED:
        return features
    grid, gap = by_piece(at), position - position[:, None]
    of_pairs = {
        "precedence": grid @ (gap > 0) @ grid.mT,
        "distance": grid @ np.abs(gap) @ grid.mT,
        "together": grid @ grid.mT,
        "lateness, given the last": features["last"][:, :, None] * features["lateness"][:, None],
    }
    return features | {name: pairs.reshape(-1, count**2) for name, pairs in of_pairs.items()}


def _parts(rows: Rows) -> list[Rows]:
    return np.array_split(rows, 1 + len(rows) // ORDERS_AT_ONCE)


def _kernels(left: list[Floats], right: list[Floats]) -> Floats:
    return np.stack([a @ b.T for a, b in zip(left, right, strict=True)])


def _bordered(across: Floats) -> Floats:
    return np.concatenate([across, np.ones((*across.shape[:-1], 1))], axis=-1)


def _evidence(volumes: Floats, misfits: Floats, count: int) -> Floats:
    """Its logarithm, less a constant."""
    return np.asarray(-(volumes + (count - 1) * np.log(misfits)) / 2)


def _mixture(shares: Floats, means: Floats, variances: Floats, count: int) -> pd.DataFrame:
    """Of each weighting's Student's t, from `count` orders. Their disagreement widens it."""
    mean = (shares * means).sum(axis=0)
    spread = np.sqrt((shares * (variances + (means - mean) ** 2)).sum(axis=0))
    reach = special.stdtrit(count - 1, 0.975) * spread
    table = pd.DataFrame({"predicted": mean, "ci_low": mean - reach, "ci_high": mean + reach})
    return table.clip(0, 1).round(12)
