"""Networks as functions of stacked weights. Activations are laid out as (model, unit, image)."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from forgetscope.config.learners import NetworkSettings
from forgetscope.learners.first_layer import DenseFirstLayer, SparseFirstLayer
from forgetscope.learners.sparse import is_sparse
from forgetscope.learners.stack import Layout, Shape, Weights
from forgetscope.streams import Stream

Layer = tuple[Tensor, Tensor]  # weight and bias
# Given a minibatch's rows, its one-hot targets and a stream for dropout, overwrites the gradients
# that it was made with: those of each model's mean cross-entropy at the current weights.
Differentiator = Callable[[Tensor, Tensor, Stream], None]


def layers_of(weights: Weights) -> list[Layer]:
    return list(zip(weights[::2], weights[1::2], strict=True))


def affine(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    """A dense layer of every model. Inputs with no model axis are shared: one wide product."""
    if inputs.dim() == 3:
        return torch.baddbmm(bias.unsqueeze(2), weight, inputs)
    return torch.addmm(bias.view(-1, 1), weight.flatten(0, 1), inputs).view(*bias.shape, -1)


class Network(Protocol):
    """What SI needs. A model's weights are those of the trunk, and then of one head."""

    trunk_shapes: list[Shape]

    @property
    def units(self) -> int | None:
        """For one image; None if models cannot be stacked."""

    def first_weights(self, stream: Stream) -> Weights: ...

    def head_shapes(self, classes: int) -> list[Shape]: ...

    def logits(self, weights: Weights, images: Tensor) -> Tensor: ...

    def layout(self, models: Sequence[Weights], images: Tensor) -> Layout:
        """The one that `differentiator` needs for these images."""

    def differentiator(
        self, images: Tensor, weights: Weights, gradients: Weights
    ) -> Differentiator: ...


class _BuiltIn:
    features: int
    trunk_shapes: list[Shape]

    def first_weights(self, stream: Stream) -> Weights:
        return [_glorot(shape, stream.at("trunk", i)) for i, shape in enumerate(self.trunk_shapes)]

    def head_shapes(self, classes: int) -> list[Shape]:
        return dense_shapes([self.features, classes])


class MLP(_BuiltIn):
    def __init__(self, image_shape: Shape, hidden: Sequence[int]) -> None:
        self.features, self.units = hidden[-1], sum(hidden)
        self.trunk_shapes = dense_shapes([math.prod(image_shape), *hidden])

    def logits(self, weights: Weights, images: Tensor) -> Tensor:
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


class ByAutograd(ABC):
    """A network whose gradients autograd finds from its `logits`."""

    @abstractmethod
    def logits(self, weights: Weights, images: Tensor, dropout: Stream | None = None) -> Tensor: ...

    def layout(self, models: Sequence[Weights], images: Tensor) -> Layout:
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


class CNN(_BuiltIn, ByAutograd):
    """The network of Zenke et al. 2017: two blocks of two convolutions, then dense layers."""

    CHANNELS = (32, 32, 64, 64)
    BLOCK_DROPOUT, DENSE_DROPOUT = 0.25, 0.5

    def __init__(self, image_shape: Shape, hidden: Sequence[int]) -> None:
        channels, *sides = image_shape
        self.features = hidden[-1]
        first, second = sum(self.CHANNELS[:2]), sum(self.CHANNELS[2:])
        self.units = (first + second // 4) * math.prod(sides) + sum(hidden)
        self.trunk_shapes: list[Shape] = []
        for inputs, outputs in itertools.pairwise([channels, *self.CHANNELS]):
            self.trunk_shapes += [(outputs, inputs, 3, 3), (outputs,)]
        self.trunk_shapes += dense_shapes([self.flat_size(image_shape), *hidden])

    @classmethod
    def flat_size(cls, image_shape: Shape) -> int:
        return cls.CHANNELS[-1] * math.prod(((side - 2) // 2 - 2) // 2 for side in image_shape[1:])

    def logits(self, weights: Weights, images: Tensor, dropout: Stream | None = None) -> Tensor:
        models, layers = len(weights[0]), layers_of(weights)
        maps = images.contiguous(memory_format=torch.channels_last)  # channels of all models
        for depth in (0, 2):
            maps = _block(maps, layers[depth], layers[depth + 1], groups=models if depth else 1)
            if dropout:
                shape = len(images), maps.shape[1] // models, *maps.shape[2:]
                mask = _dropout_mask(shape, self.BLOCK_DROPOUT, dropout.at(depth + 1))
                maps = maps * mask.repeat(1, models, 1, 1).to(memory_format=torch.channels_last)
        units = maps.reshape(len(images), models, -1).permute(1, 2, 0)
        for depth, layer in enumerate(layers[4:-1], start=4):
            units = affine(*layer, units).relu_()
            if dropout:
                mask = _dropout_mask(units.shape[1:], self.DENSE_DROPOUT, dropout.at(depth))
                units = units * mask
        return affine(*layers[-1], units)


def build_network(settings: NetworkSettings, image_shape: Shape) -> Network:
    return (CNN if settings.kind == "cnn" else MLP)(image_shape, settings.dense_layers)


def _activations(first: Tensor, layers: Sequence[Layer]) -> list[Tensor]:
    """From the output of an MLP's first layer: what each later layer is given, and the logits."""
    values = [first]
    for layer in layers:
        values.append(affine(*layer, values[-1].relu_()))
    return values


def _block(maps: Tensor, first: Layer, second: Layer, groups: int) -> Tensor:
    """Two convolutions and a pooling. Each model is a group of channels."""
    (weight1, bias1), (weight2, bias2) = (
        (weight.flatten(0, 1).to(memory_format=torch.channels_last), bias.flatten())
        for weight, bias in (first, second)
    )
    hidden = F.conv2d(maps, weight1, bias1, padding=1, groups=groups).relu_()
    # Pooling before the ReLU gives the same values, and leaves it a quarter of the work.
    return F.max_pool2d(F.conv2d(hidden, weight2, bias2, groups=len(first[0])), 2).relu()


def dense_shapes(widths: Sequence[int]) -> list[Shape]:
    pairs = itertools.pairwise(widths)
    return [shape for inputs, units in pairs for shape in ((units, inputs), (units,))]


def _dropout_mask(shape: Shape, rate: float, stream: Stream) -> Tensor:
    """At one model's shape, for the whole stack."""
    return stream.uniform(shape).ge_(rate).div_(1 - rate)


def _glorot(shape: Shape, stream: Stream) -> Tensor:
    if len(shape) == 1:
        return torch.zeros(shape, device=stream.device, dtype=stream.dtype)
    bound = math.sqrt(6 / ((shape[0] + shape[1]) * math.prod(shape[2:])))
    return stream.uniform(shape, -bound, bound)
