"""Images that are mostly zeros, such as digits, and their products with weights on a CPU."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forgetscope.models.stacked.kernels.sparse import TILE, sparse_product, times_transposed

# Below this share of non-zero pixels the sparse product is the quicker one. MNIST has a fifth.
SPARSE_BELOW = 0.33
SAMPLED_IMAGES = 256


def is_sparse(images: Tensor) -> bool:
    sample = images[:SAMPLED_IMAGES]
    indexable = images.is_cpu and images.numel() < 2**31
    return indexable and bool(sample.count_nonzero() < SPARSE_BELOW * sample.numel())


class SparseRows(NamedTuple):
    """This holds a matrix as compressed rows."""

    starts: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def of(cls, matrix: Tensor) -> "SparseRows":
        dense, width = matrix.numpy(), matrix.shape[1]
        places = np.flatnonzero(dense != 0)
        starts = np.searchsorted(places, np.arange(len(dense) + 1) * width).astype(np.int32)
        columns = places.astype(np.int32)
        columns -= columns // width * width  # numpy's % is several times slower
        return cls(*map(torch.from_numpy, (starts, columns, dense.ravel()[places])))

    def squared(self) -> "SparseRows":
        return self._replace(values=self.values.square())

    def times_transposed(self, matrix: Tensor) -> Tensor:
        """Return matrix @ self.T, as (unit, row)."""
        result = matrix.new_empty(len(matrix), len(self.starts) - 1)
        arrays = [tensor.numpy() for tensor in (*self, matrix.contiguous(), result)]
        times_transposed(*arrays, sparse_product(TILE, arrays[-1].dtype))
        return result
