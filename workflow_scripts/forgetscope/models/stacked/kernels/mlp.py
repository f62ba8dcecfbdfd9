"""The passes of a stack of fully connected networks.

A model's weights are those of each hidden layer by (input, unit), and then the head's by (unit,
input). A bias is the weight of a last input that is always 1. Activations lie by (example, unit),
but the outputs by (unit, example), which suits a head of few units.
"""

from typing import Any, NamedTuple

import numpy as np

from forgetscope.models.stacked.kernels.compiling import Array, Kernel, part
from forgetscope.models.stacked.kernels.cosine import at_length, back_from_length
from forgetscope.models.stacked.kernels.cross_entropy import to_loss_gradient
from forgetscope.models.stacked.kernels.optimizer import Optimizer, step_one
from forgetscope.models.stacked.kernels.vectors import prefetch
from forgetscope.models.table import ROW, TASK

AHEAD = 4  # examples whose pixels are on their way from the memory


class Stack(NamedTuple):
    table: Array  # the dataset's examples, as they are stored
    # Its lit pixels as compressed rows. They are empty unless the first layer is sparse.
    starts: Array
    columns: Array
    shades: Array
    sources: Array  # the tasks' transforms, by model, task and value. It is empty for none
    examples: Array  # by model, step and place
    widths: Array  # of the input and of each layer
    weights: Array  # by model
    hidden: Array  # by model: room for the activations
    cosine_scale: float  # or 0 for a linear head


class Inputs(NamedTuple):
    """This holds a batch: as a matrix, or else as compressed rows."""

    dense: Array
    starts: Array
    columns: Array
    values: Array


@Kernel
def forward(stack: Stack, product: Any, where: Array, outputs: Array) -> None:
    """Fill `outputs`, as (model, unit, example). `where` has a `Step`'s five numbers."""
    first, step, start, stop = where[0], where[2], where[3], where[4]
    for model in range(first, where[1]):
        inputs = _gathered(stack, model, stack.examples[model, step, start:stop])
        _forward(stack, product, model, inputs, outputs[model - first])


@Kernel
def backward(
    stack: Stack, product: Any, where: Array, at_outputs: Array, into: Array, add: bool
) -> None:
    """Write or add each model's gradient, given that at its last outputs."""
    first, step, start, stop = where[0], where[2], where[3], where[4]
    for model in range(first, where[1]):
        inputs = _gathered(stack, model, stack.examples[model, step, start:stop])
        _backward(stack, product, model, inputs, at_outputs[model - first], into[model], add)


@Kernel
def train(
    stack: Stack,
    product: Any,
    optimizer: Optimizer,
    update: Any,
    heads: Array,
    places: Array,
    where: Array,
) -> None:
    """Take the steps of the model `where[0]` from `where[1]` to `where[2]`, on the cross-entropy.

    `places` has a start and a stop by model and step.
    """
    model = where[0]
    # Then the backward pass can move the weights as it goes.
    is_plain = optimizer.mean.size + optimizer.anchor.size + optimizer.path.size == 0
    into = stack.weights[model] if is_plain else optimizer.gradient[model]
    scale = -optimizer.rates[model] if is_plain else 1.0
    for step in range(where[1], where[2]):
        examples = stack.examples[model, step, places[model, step, 0] : places[model, step, 1]]
        inputs = _gathered(stack, model, examples)
        outputs = np.empty((stack.widths[-1], len(examples)), into.dtype)
        _forward(stack, product, model, inputs, outputs)
        to_loss_gradient(outputs, examples, heads, scale / len(examples))
        _backward(stack, product, model, inputs, outputs, into, is_plain)
        if not is_plain:
            step_one(optimizer, update, model)


@part
def _gathered(stack: Stack, model: int, examples: Array) -> Inputs:
    real, width, count = stack.weights.dtype.type, stack.widths[0], len(examples)
    scale = real(1) / real(255 if stack.table.itemsize == 1 else 1)
    is_sparse = len(stack.starts) > 0
    dense = np.empty((0 if is_sparse else count, width + 1), real)
    starts = np.zeros(count + 1, np.int32)
    for i in range(count if is_sparse else 0):
        row = examples[i, ROW]
        starts[i + 1] = starts[i] + stack.starts[row + 1] - stack.starts[row] + 1
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], real)
    for i in range(count):
        row = examples[i, ROW]
        if is_sparse:
            soon = examples[min(i + AHEAD, count - 1), ROW]
            for k in range(stack.starts[soon], stack.starts[soon + 1] + 31, 32):
                prefetch(stack.columns, k)
                prefetch(stack.shades, k)
            lit = slice(stack.starts[row], stack.starts[row + 1])
            places, shades = stack.columns[lit], stack.shades[lit]
            into, scaled = columns[starts[i] :], values[starts[i] :]
            for k in range(len(places)):
                into[k], scaled[k] = places[k], real(shades[k]) * scale
            into[len(places)], scaled[len(places)] = width, 1
            continue
        stored, scaled = stack.table[row], dense[i]
        if stack.sources.size:
            source = stack.sources[model, examples[i, TASK]]
            for k in range(width):
                scaled[k] = real(stored[source[k] - 1]) * scale if source[k] else real(0)
        else:
            for k in range(width):
                scaled[k] = real(stored[k]) * scale
        scaled[width] = 1
    return Inputs(dense, starts, columns, values)


@part
def _forward(stack: Stack, product: Any, model: int, inputs: Inputs, outputs: Array) -> None:
    given, count, head = inputs.dense, outputs.shape[1], len(stack.widths) - 2
    for layer in range(head):
        weights = _layer(stack.widths, stack.weights[model], layer)
        sums = np.empty((count, weights.shape[1]), weights.dtype)
        if len(given):
            np.dot(given, weights, sums)
        else:
            product(inputs.starts, inputs.columns, inputs.values, weights, sums, False)
        given = _activations(stack, model, layer, count)
        for i in range(count):
            for unit in range(sums.shape[1]):
                given[i, unit] = sums.dtype.type(0) if sums[i, unit] < 0 else sums[i, unit]
            given[i, -1] = 1
    np.dot(*_of_the_head(stack, _layer(stack.widths, stack.weights[model], head), given), outputs)


@part
def _of_the_head(stack: Stack, weights: Array, given: Array) -> tuple[Array, Array]:
    """Return the two matrices whose product is the outputs."""
    if stack.cosine_scale:
        return at_length(weights, stack.cosine_scale), at_length(given, 1.0).T
    return weights, given.T


@part
def _backward(
    stack: Stack, product: Any, model: int, inputs: Inputs, delta: Array, into: Array, add: bool
) -> None:
    """Write or add the gradient. `into` may be the weights, so a layer is used before it moves."""
    count, head, real = delta.shape[1], len(stack.widths) - 2, into.dtype.type
    for layer in range(head, -1, -1):
        weights = _layer(stack.widths, stack.weights[model], layer)
        block = _layer(stack.widths, into, layer)
        given = _activations(stack, model, layer - 1, count) if layer else inputs.dense
        lower = np.empty((count if layer else 0, given.shape[1]), real)
        if len(given):
            gradient = np.empty(block.shape, real) if add else block
            if layer == head:
                left, right = _of_the_head(stack, weights, given)
                np.dot(delta, right.T, gradient)
                if layer:
                    np.dot(delta.T, left, lower)
                if stack.cosine_scale:
                    back_from_length(gradient, weights, stack.cosine_scale)
                    back_from_length(lower, given, 1.0)
            else:
                if layer:
                    np.dot(delta, weights.T, lower)
                np.dot(given.T, delta, gradient)
            moved, change = block.ravel(), gradient.ravel()
            for k in range(len(moved) if add else 0):
                moved[k] += change[k]
        else:
            if not add:
                block.ravel()[:] = 0
            product(inputs.starts, inputs.columns, inputs.values, block, delta, True)

        delta = np.empty((len(lower), given.shape[1] - 1), real)
        for i in range(len(lower)):
            for unit in range(delta.shape[1]):
                delta[i, unit] = lower[i, unit] if given[i, unit] > 0 else real(0)


@part
def _layer(widths: Array, vector: Array, layer: int) -> Array:
    """Return a view of a layer's weights in a model's vector."""
    start, inputs, units = 0, widths[layer] + 1, widths[layer + 1]
    for earlier in range(layer):
        start += (widths[earlier] + 1) * widths[earlier + 1]
    shape = (units, inputs) if layer == len(widths) - 2 else (inputs, units)
    return vector[start : start + inputs * units].reshape(shape)


@part
def _activations(stack: Stack, model: int, layer: int, count: int) -> Array:
    """Return a view of a hidden layer's activations, with a last column for the 1."""
    start, width = 0, stack.widths[layer + 1] + 1
    for earlier in range(layer):
        start += count * (stack.widths[earlier + 1] + 1)
    return stack.hidden[model, start : start + count * width].reshape((count, width))
