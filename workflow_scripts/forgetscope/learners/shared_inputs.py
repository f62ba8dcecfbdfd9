"""A batch of images that every model of a stack multiplies by its first layer, again and again."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

# Below this share of non-zero pixels the sparse product is the quicker one. MNIST has a fifth.
SPARSE_BELOW = 0.33
TILE = 96  # units multiplied at once, so that their weights stay in a core's own cache


class SparseRows(NamedTuple):
    columns: Tensor
    starts: Tensor
    values: Tensor

    @classmethod
    def of(cls, matrix: Tensor) -> "SparseRows":
        dense, width = matrix.numpy(), matrix.shape[1]
        places = np.flatnonzero(dense != 0)
        starts = np.searchsorted(places, np.arange(len(dense)) * width).astype(np.int32)
        columns = places.astype(np.int32) % width
        return cls(*map(torch.from_numpy, (columns, starts, dense.ravel()[places])))

    def squared(self) -> "SparseRows":
        return self._replace(values=self.values.square())

    def times_transposed(self, matrix: Tensor) -> Tensor:
        """matrix @ self.T. An embedding bag is this product, and the fastest that PyTorch has."""
        product = matrix.new_empty(len(matrix), len(self.starts))
        tiles = -(-len(matrix) // TILE)
        for tile, out in zip(matrix.tensor_split(tiles), product.tensor_split(tiles), strict=True):
            bags = torch.embedding_bag(
                tile.T.contiguous(), self.columns, self.starts, per_sample_weights=self.values
            )
            out.copy_(bags[0].T)
        return product


class SharedInputs:
    """Multiplies weights (unit, pixel) by the images or their squares, giving (unit, image)."""

    def __init__(self, images: Tensor, reused: bool = False) -> None:
        self.pixels = images.flatten(1)
        self._sparse: list[tuple[SparseRows, SparseRows]] = []
        on_cpu = images.device.type == "cpu"
        if reused and on_cpu and images.count_nonzero() < SPARSE_BELOW * images.numel():
            by_image, by_pixel = map(SparseRows.of, (self.pixels, self.pixels.T.contiguous()))
            self._sparse = [(by_image, by_pixel), (by_image.squared(), by_pixel.squared())]

    def __len__(self) -> int:
        return len(self.pixels)

    @cached_property
    def squares(self) -> Tensor:
        return self.pixels.square()

    def times(self, weight: Tensor, squared: bool = False) -> Tensor:
        if self._sparse:
            product: Tensor = _SparseProduct.apply(weight, *self._sparse[squared])
            return product
        return weight @ (self.squares if squared else self.pixels).T


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, by_image: SparseRows, by_pixel: SparseRows) -> Tensor:
        ctx.by_pixel = by_pixel
        return by_image.times_transposed(weight.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.by_pixel.times_transposed(gradient), None, None
