"""Networks as functions of stacked weights. Activations are laid out as (model, unit, image)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from forgetscope.networks.architecture import Architecture, Shape
from forgetscope.networks.first_layer import DenseFirstLayer, SparseFirstLayer
from forgetscope.networks.sparse import is_sparse
from forgetscope.networks.stack import Layout, Weights, stack_limit
from forgetscope.runtime.streams import Stream

USUAL_HEAD = 100  # units: for the size of a network that is nothing but a head

Affine = tuple[Tensor, Tensor]  # a layer's weight and bias
# Given a minibatch's rows, its one-hot targets and a stream for dropout, overwrites the gradients
# that it was made with: those of each model's mean cross-entropy at the current weights.
Differentiator = Callable[[Tensor, Tensor, Stream], None]


def layers_of(weights: Weights) -> list[Affine]:
    return list(zip(weights[::2], weights[1::2], strict=True))


def affine(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    """A dense layer of every model. Inputs with no model axis are shared: one wide product."""
    if inputs.dim() == 3:
        return torch.baddbmm(bias.unsqueeze(2), weight, inputs)
    return torch.addmm(bias.view(-1, 1), weight.flatten(0, 1), inputs).view(*bias.shape, -1)


class Network(ABC):
    """A model's weights are those of the trunk, and then of one head."""

    trunk_shapes: list[Shape]
    features: int
    units: int | None  # for one image; none if models cannot be stacked

    def __init__(self, architecture: Architecture) -> None:
        self.architecture, self.trunk_shapes = architecture, architecture.shapes
        self.features, self.units = architecture.features, architecture.units

    def first_weights(self, stream: Stream) -> Weights:
        return [_glorot(shape, stream.at("trunk", i)) for i, shape in enumerate(self.trunk_shapes)]

    def head_shapes(self, classes: int) -> list[Shape]:
        return [(classes, self.features), (classes,)]

    def stack_limit(self, values_a_unit: int, stream: Stream) -> int:
        """With so many values for each unit, in all of a batch."""
        if self.units is None:
            return 1
        shapes = self.trunk_shapes or self.head_shapes(USUAL_HEAD)
        return stack_limit(shapes, (self.units or USUAL_HEAD) * values_a_unit, stream)

    @abstractmethod
    def logits(self, weights: Weights, images: Tensor, dropout: Stream | None = None) -> Tensor: ...

    def layout(self, models: Sequence[Weights], images: Tensor) -> Layout:
        """The one that `differentiator` needs for these images."""
        return Layout(models)

    def differentiator(
        self, images: Tensor, weights: Weights, gradients: Weights
    ) -> Differentiator:
        leaves = [tensor.detach().requires_grad_() for tensor in weights]

        def differentiate(rows: Tensor, targets: Tensor, dropout: Stream) -> None:
            logits = self.logits(leaves, images.index_select(0, rows), dropout)
            loss = -(logits.log_softmax(dim=1) * targets).sum() / len(rows)
            slopes = torch.autograd.grad(loss, leaves, materialize_grads=True)
            for gradient, slope in zip(gradients, slopes, strict=True):
                gradient.copy_(slope)

        return differentiate


class MLP(Network):
    def logits(self, weights: Weights, images: Tensor, dropout: Stream | None = None) -> Tensor:
        first, *rest = layers_of(weights)
        return _activations(affine(*first, images.flatten(1).T), rest)[-1]

    def layout(self, models: Sequence[Weights], images: Tensor) -> Layout:
        return Layout(models, by_pixel=is_sparse(images))

    def differentiator(
        self, images: Tensor, weights: Weights, gradients: Weights
    ) -> Differentiator:
        """By hand, since autograd's bookkeeping would cost more than these small products."""
        kind = SparseFirstLayer if is_sparse(images) else DenseFirstLayer
        first, first_bias = kind(images, weights[0], gradients[0]), weights[1].unsqueeze(2)
        layers, slopes = layers_of(weights[2:]), layers_of(gradients[2:])

        def differentiate(rows: Tensor, targets: Tensor, _: Stream) -> None:
            *inputs, logits = _activations(first.multiply(rows).add_(first_bias), layers)
            delta = logits.softmax(dim=1).sub_(targets).div_(len(rows))
            for depth in reversed(range(len(layers))):
                torch.bmm(delta, inputs[depth].mT, out=slopes[depth][0])
                torch.sum(delta, dim=2, out=slopes[depth][1])
                delta = torch.bmm(layers[depth][0].mT, delta).mul_(inputs[depth].sign_())
            first.differentiate(delta)
            torch.sum(delta, dim=2, out=gradients[1])

        return differentiate


class CNN(Network):
    def logits(self, weights: Weights, images: Tensor, dropout: Stream | None = None) -> Tensor:
        models, layers = len(weights[0]), layers_of(weights)
        convolutions, dense, _ = self.architecture
        maps = images.contiguous(memory_format=torch.channels_last)
        for depth, layer in enumerate(convolutions):  # each model is a group of channels
            weight, bias = layers[depth]
            kernel = weight.flatten(0, 1).to(memory_format=torch.channels_last)
            groups = models if depth else 1
            maps = F.conv2d(maps, kernel, bias.flatten(), padding=layer.padding, groups=groups)
            # Pooling before the ReLU gives the same values, and leaves it a quarter of the work.
            maps = F.max_pool2d(maps, 2).relu() if layer.pooled else maps.relu_()
            if dropout and layer.dropout:
                shape = len(images), layer.shape[0], *maps.shape[2:]
                mask = _dropout_mask(shape, layer.dropout, dropout.at(depth))
                maps = maps * mask.repeat(1, models, 1, 1).to(memory_format=torch.channels_last)
        units = maps.reshape(len(images), models, -1).permute(1, 2, 0)
        for depth, layer in enumerate(dense, start=len(convolutions)):
            units = affine(*layers[depth], units).relu_()
            if dropout:
                units = units * _dropout_mask(units.shape[1:], layer.dropout, dropout.at(depth))
        return affine(*layers[-1], units)


def _activations(first: Tensor, layers: Sequence[Affine]) -> list[Tensor]:
    """From the output of an MLP's first layer: what each later layer is given, and the logits."""
    values = [first]
    for layer in layers:
        values.append(affine(*layer, values[-1].relu_()))
    return values


def _dropout_mask(shape: Shape, rate: float, stream: Stream) -> Tensor:
    """At one model's shape, for the whole stack."""
    return stream.uniform(shape).ge_(rate).div_(1 - rate)


def _glorot(shape: Shape, stream: Stream) -> Tensor:
    if len(shape) == 1:
        return torch.zeros(shape, device=stream.device, dtype=stream.dtype)
    bound = math.sqrt(6 / ((shape[0] + shape[1]) * math.prod(shape[2:])))
    return stream.uniform(shape, -bound, bound)
