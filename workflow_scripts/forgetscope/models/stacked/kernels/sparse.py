"""Products of compressed rows with a dense matrix whose rows fit a few vector registers."""

import functools
from typing import Any

import numba
import numpy as np

from forgetscope.models.stacked.kernels.compiling import Array, Kernel, part, variant
from forgetscope.models.stacked.kernels.vectors import fma, load, store, zeros

TILE = 32  # units that `times_transposed` takes at once, so that their weights stay in the cache
BLOCK = 16  # rows that it turns at once, so that it writes whole lines of the cache


@functools.cache
def sparse_product(width: int, dtype: np.dtype[Any]) -> Any:
    """Return the function for rows of this width. It is an argument of the other kernels.

    Row r has `values[k]` in `columns[k]`, for k from `starts[r]` to `starts[r + 1]`. The function
    sets `result` to rows @ matrix, or with `backward` adds rows.T @ result to the matrix.
    """
    # If they fit the registers, since each multiply-add waits for the one before.
    has_two_sums = width * dtype.itemsize <= 128

    def product(
        starts: Array, columns: Array, values: Array, matrix: Array, result: Array, backward: bool
    ) -> None:
        for row in range(len(result)):
            lit, shades = columns[starts[row] : starts[row + 1]], values[starts[row] :]
            if backward:
                delta = load(result, row, width)
                for k in range(len(lit)):
                    store(matrix, lit[k], fma(shades[k], delta, load(matrix, lit[k], width)))
                continue
            one = other = zeros(matrix, width)
            pairs = len(lit) // 2 if has_two_sums else 0
            for k in range(pairs):
                one = fma(shades[2 * k], load(matrix, lit[2 * k], width), one)
                other = fma(shades[2 * k + 1], load(matrix, lit[2 * k + 1], width), other)
            for k in range(max(0, 2 * pairs), len(lit)):
                one = fma(shades[k], load(matrix, lit[k], width), one)
            store(result, row, fma(1, other, one))

    real, places = numba.from_dtype(dtype), numba.int32[::1]
    types = places, places, real[::1], real[:, ::1], real[:, ::1], numba.boolean
    return variant(product, types, width)


@Kernel
def times_transposed(
    starts: Array, columns: Array, values: Array, matrix: Array, result: Array, product: Any
) -> None:
    """Set `result`, as (unit, row), to matrix @ rows.T. `product` is that of the width TILE."""
    (units, width), rows = matrix.shape, len(starts) - 1
    tile, sums = np.zeros((width, TILE), matrix.dtype), np.empty((BLOCK, TILE), matrix.dtype)
    for unit in range(0, units, TILE):
        _turn(matrix[unit : unit + TILE], tile)
        for row in range(0, rows, BLOCK):
            block = sums[: rows - row]
            product(starts[row:], columns, values, tile, block, False)
            for lane in range(min(TILE, units - unit)):
                into = result[unit + lane, row:]
                for at in range(len(block)):
                    into[at] = block[at, lane]


@part
def _turn(given: Array, into: Array) -> None:
    for first in range(0, given.shape[1], BLOCK):
        block = into[first : first + BLOCK]
        for row in range(len(given)):
            values = given[row, first:]
            for at in range(len(block)):
                block[at, row] = values[at]
