"""`StackOptimizer.step` for a CPU, in one pass over the weights."""

import functools
from typing import Any, NamedTuple

import numba
import numpy as np

from forgetscope.models.stacked.kernels.compiling import Array, Kernel, part, variant

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Optimizer(NamedTuple):
    """The first seven arrays are by model and weight. One that is not in use has no columns."""

    weights: Array
    gradient: Array
    mean: Array
    square: Array
    anchor: Array
    stiffness: Array
    path: Array
    steps: Array  # by model
    rates: Array
    momentum: float


def update_for(optimizer: Optimizer) -> Any:
    """Return the loop for the arrays that are in use. It is an argument of the other kernels."""
    optional = optimizer.mean, optimizer.square, optimizer.anchor, optimizer.path
    return _update(optimizer.weights.dtype, *(array.size > 0 for array in optional))


@functools.cache
def _update(dtype: np.dtype[Any], *in_use: bool) -> Any:
    (has_mean, is_adam, has_penalty, has_path), real = in_use, dtype.type

    def update(
        weights: Array,
        gradient: Array,
        mean: Array,
        square: Array,
        anchor: Array,
        stiffness: Array,
        path: Array,
        size: float,
        epsilon: float,
        momentum: float,
    ) -> None:
        for i in range(len(weights)):
            way = gradient[i]
            if has_penalty:
                way += (weights[i] - anchor[i]) * stiffness[i]
            if is_adam:
                first = mean[i] = mean[i] * real(BETA1) + way * real(1 - BETA1)
                second = square[i] = square[i] * real(BETA2) + way * way * real(1 - BETA2)
                way = first / (np.sqrt(second) + epsilon)
            elif has_mean:
                way = mean[i] = mean[i] * momentum + way
            if has_path:
                path[i] += way * size * gradient[i]
            weights[i] -= way * size

    number = numba.from_dtype(dtype)
    return variant(update, [number[::1]] * 7 + [number] * 3, in_use)


@Kernel
def step(optimizer: Optimizer, update: Any, first: int, end: int) -> None:
    for model in range(first, end):
        step_one(optimizer, update, model)


@part
def step_one(optimizer: Optimizer, update: Any, model: int) -> None:
    weights, gradient, mean, square, anchor, stiffness, path, steps, rates, momentum = optimizer
    steps[model] += 1
    real, correction = weights.dtype.type, np.sqrt(1 - BETA2 ** steps[model])
    size = rates[model] * correction / (1 - BETA1 ** steps[model]) if square.size else rates[model]
    moments, penalty = (mean[model], square[model]), (anchor[model], stiffness[model])
    numbers = real(size), real(EPSILON * correction), real(momentum)
    update(weights[model], gradient[model], *(moments + penalty + (path[model],) + numbers))
