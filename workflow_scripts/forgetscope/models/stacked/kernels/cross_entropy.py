"""The gradient of the cross-entropy at a network's outputs."""

import numpy as np

from forgetscope.models.stacked.kernels.compiling import Array, part
from forgetscope.models.table import LABEL, TASK

LOWEST = -88  # whose exponential is 0 in float32, since its power of two is −127
LN_2 = 0.693359375, -2.12194440e-4  # in two parts, so that a multiple of the first is exact


@part
def to_loss_gradient(outputs: Array, examples: Array, heads: Array, scale: float) -> None:
    """Turn outputs of (unit, example) into scale × (softmax − one-hot), over each example's head.

    `heads` has a start and a stop for each task, or is empty if all units compete.
    """
    units, count = outputs.shape
    for i in range(count if len(heads) else 0):
        start, stop = heads[examples[i, TASK], 0], heads[examples[i, TASK], 1]
        for unit in range(units):
            outputs[unit, i] = outputs[unit, i] if start <= unit < stop else -np.inf
    most, total = outputs[0].copy(), np.zeros(count, outputs.dtype)
    for row in outputs:
        for i in range(count):
            most[i] = row[i] if row[i] > most[i] else most[i]
    for row in outputs:
        for i in range(count):
            row[i] -= most[i]
    _exponentiate(outputs.reshape(-1))
    for row in outputs:
        for i in range(count):
            total[i] += row[i]
    for i in range(count):
        outputs[examples[i, LABEL], i] -= total[i]
        total[i] = scale / total[i]
    for row in outputs:
        for i in range(count):
            row[i] *= total[i]


@part
def _exponentiate(values: Array) -> None:
    if values.itemsize == 8:
        np.exp(values, values)
        return
    for i in range(len(values)):
        values[i] = _exp32(values[i])


@part
def _exp32(given: float) -> np.float32:
    """Return e to a power up to 0. The library's function would keep a loop out of vectors."""
    real = np.float32
    x = real(LOWEST) if given < real(LOWEST + 1) else real(given)
    twos = np.int32(x * real(1 / np.log(2)) - real(0.5))
    rest = x - real(twos) * real(LN_2[0]) - real(twos) * real(LN_2[1])
    series = real(1)
    for term in range(7, 0, -1):
        series = real(1) + series * (rest * real(1 / term))
    return series * np.int32((twos + 127) << 23).view(real)
