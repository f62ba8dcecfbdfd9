"""Embeddings, and the distance between them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Embeddings(NamedTuple):
    """This holds Task2Vec's vectors, with the shape (tasks, the probe's filters)."""

    tasks: Floats
    priors: Floats  # the trivial task e₀, as each task's own fit saw it

    def complexities(self) -> Floats:
        """Return C(t) = d(e_t, e₀), which is Eq. 2 of the paper."""
        return distance(self.tasks, self.priors)


def distance(first: Floats, second: Floats) -> Floats:
    """Return the cosine distance of e₁/(e₁+e₂) and e₂/(e₁+e₂) along the last axis (Eq. 3)."""
    # The two vectors are (1 ± gap)/2, so the gaps' mean and variance give it in few passes, and
    # with no cancellation: d(e, e) is exactly 0.
    gaps = np.subtract(first, second, dtype=np.float64)
    gaps /= np.add(first, second, dtype=np.float64)
    mean = gaps.mean(axis=-1)
    gaps -= mean[..., None]
    variance = np.vecdot(gaps, gaps) / gaps.shape[-1]
    lengths = np.sqrt(((1 + mean) ** 2 + variance) * ((1 - mean) ** 2 + variance))
    return np.asarray(4 * variance / (lengths * (lengths + 1 - mean**2 - variance)))


def cosine_distance(first: Floats, second: Floats) -> Floats:
    a, b = (row / np.linalg.norm(row, axis=-1, keepdims=True) for row in (first, second))
    # This is 1 − a·b for unit vectors, without the cancellation: d(e, e) is exactly 0.
    return np.asarray(np.square(a - b).sum(axis=-1) / 2)
