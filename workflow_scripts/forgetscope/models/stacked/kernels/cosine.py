"""The rows of a cosine head's weights or inputs at one length, as `as_cosines` makes them.

The last column belongs to the bias, which such a head does not use.
"""

import numpy as np

from forgetscope.models.network import LEAST_LENGTH
from forgetscope.models.stacked.kernels.compiling import Array, part


@part
def at_length(matrix: Array, length: float) -> Array:
    scaled = np.empty_like(matrix)
    for row in range(len(matrix)):
        given, into = matrix[row, :-1], scaled[row]
        factor = matrix.dtype.type(length / (np.sqrt(np.dot(given, given)) + LEAST_LENGTH))
        for i in range(len(given)):
            into[i] = given[i] * factor
        into[-1] = matrix[row, -1] * 0  # 0 × NaN shows a divergence
    return scaled


@part
def back_from_length(gradient: Array, matrix: Array, length: float) -> None:
    """Turn the gradient at `at_length` of a matrix into that at the matrix."""
    real = matrix.dtype.type
    for row in range(len(gradient)):
        given, into = matrix[row, :-1], gradient[row]
        norm = np.sqrt(np.dot(given, given))
        along = real(np.dot(given, into[:-1]) / (norm * (norm + LEAST_LENGTH)) if norm else 0)
        factor = real(length / (norm + LEAST_LENGTH))
        for i in range(len(given)):
            into[i] = (into[i] - along * given[i]) * factor
        into[-1] = 0
