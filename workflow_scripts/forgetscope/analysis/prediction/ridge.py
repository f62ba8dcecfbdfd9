"""Ridge regression with a penalty for each group of features, chosen by its evidence.

It is fitted on sums of products, so the examples need never be in memory all at once.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from forgetscope.properties.task2vec.distance import Floats

REFINEMENTS = 4
TINY = 1e-12  # keeps a group that is all zero, and errors that never vary, harmless


class GroupRidge:
    def __init__(self, products: Floats, examples: int, widths: Sequence[int]) -> None:
        """Fit it to `products` AᵀA, where A has the groups' columns and then the target."""
        group = np.arange(len(widths)).repeat(widths)
        # At first each group may explain as much as the noise does, over the number of groups.
        usual = np.bincount(group, products.diagonal()[:-1]) * len(widths) / examples + TINY
        penalties = usual
        for _ in range(REFINEMENTS):
            self.penalties = penalties[group].clip(TINY * products.trace())  # even with no noise
            factor = self._factor(products)
            self._root = np.asarray(scipy.linalg.lapack.dtrtri(factor, True, overwrite_c=True)[0])
            self.coefficients = self._root.T @ (self._root @ products[:-1, -1])
            self.noise = (
                max(products[-1, -1] - self.coefficients @ products[:-1, -1], TINY) / examples
            )
            # MacKay's fixed point, drawn towards `usual` where the data settle few coefficients.
            settled = np.bincount(group, 1 - self.penalties * np.vecdot(self._root.T, self._root.T))
            penalties = (settled + 1) / (
                np.bincount(group, self.coefficients**2) / self.noise + 1 / usual
            )

    def coefficients_on(self, products: Floats) -> Floats:
        """Return the coefficients for other examples, with the same penalties."""
        factor, target = self._factor(products), products[:-1, -1]
        return np.asarray(scipy.linalg.cho_solve((factor, True), target, check_finite=False))

    def posterior_draws(self, count: int, stream: np.random.Generator) -> Floats:
        """Draw coefficients from the posterior, with the shape (count, features)."""
        shape = count, len(self.coefficients)
        return np.asarray(
            self.coefficients + stream.normal(0, np.sqrt(self.noise), shape) @ self._root
        )

    def _factor(self, products: Floats) -> Floats:
        # It is symmetric, and LAPACK works in place on one that lies by column.
        matrix = np.array(products[:-1, :-1], float, order="C").T
        np.fill_diagonal(matrix, matrix.diagonal() + self.penalties)
        return np.asarray(scipy.linalg.cholesky(matrix, True, overwrite_a=True, check_finite=False))
