"""The first layer of a stack of MLPs on minibatches, which is most of the work of a step."""

from ctypes import c_int64

import torch
from torch import Tensor

from forgetscope.networks.kernels.native import address, compiled
from forgetscope.networks.sparse import SparseRows


class DenseFirstLayer:
    """One wide matrix product for all the models."""

    def __init__(self, images: Tensor, weight: Tensor, gradient: Tensor) -> None:
        self.pixels, self.shape = images.flatten(1), weight.shape[:2]
        self.weight, self.gradient = weight.flatten(0, 1), gradient.flatten(0, 1)

    def multiply(self, rows: Tensor) -> Tensor:
        """The weights times these images, by model, unit and image."""
        self.batch = self.pixels.index_select(0, rows)
        return (self.weight @ self.batch.T).view(*self.shape, -1)

    def differentiate(self, delta: Tensor) -> None:
        """Overwrite the gradient, given that of the last product."""
        torch.mm(delta.flatten(0, 1), self.batch, out=self.gradient)


class SparseFirstLayer:
    """The same, over non-zero pixels only. Weights must lie pixel by pixel in memory."""

    def __init__(self, images: Tensor, weight: Tensor, gradient: Tensor) -> None:
        assert weight.mT.is_contiguous()
        self.pixels, self.weight, self.gradient = images.flatten(1), weight, gradient
        models, units, width = weight.shape
        self._kernels = compiled("first_layer", weight.itemsize, UNITS=units)
        if self._kernels:
            self._sparse = SparseRows.of(self.pixels)
            self._task = *map(address, self._sparse), c_int64(models), c_int64(width)

    def multiply(self, rows: Tensor) -> Tensor:
        self.rows, shape = rows, self.weight.shape[:2]
        if not self._kernels:
            batch = SparseRows.of(self.pixels[rows])
            return batch.times_transposed(self.weight.flatten(0, 1)).view(*shape, -1)
        product = self.weight.new_empty(*shape, len(rows))
        self._batch = *self._task, address(rows), c_int64(len(rows))
        self._kernels.multiply(*self._batch, address(self.weight), address(product))
        return product

    def differentiate(self, delta: Tensor) -> None:
        if self._kernels:
            self._kernels.differentiate(*self._batch, address(delta), address(self.gradient))
        else:
            by_pixel = SparseRows.of(self.pixels[self.rows].T.contiguous())
            self.gradient.copy_(
                by_pixel.times_transposed(delta.flatten(0, 1)).view_as(self.gradient)
            )
