"""Networks as functions of stacked weights. Activations are laid out as (model, unit, image)."""

import itertools
import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from forgetscope.config.learners import NetworkSettings
from forgetscope.learners.stack import Shape, Weights
from forgetscope.streams import Stream


def layers_of(weights: Weights) -> list[tuple[Tensor, Tensor]]:
    return list(zip(weights[::2], weights[1::2], strict=True))


def affine(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    """A dense layer of every model. Inputs with no model axis are shared: one wide product."""
    if inputs.dim() == 3:
        return torch.baddbmm(bias.unsqueeze(2), weight, inputs)
    return torch.addmm(bias.view(-1, 1), weight.flatten(0, 1), inputs).view(*bias.shape, -1)


def summed_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Summed over models too, which leaves each one's gradient its own."""
    every = labels.expand(len(logits), *logits.shape[2:])
    return F.cross_entropy(logits, every, reduction="sum")


class MLP:
    def __init__(self, image_shape: Shape, hidden: Sequence[int]) -> None:
        self.features = hidden[-1]
        self.trunk_shapes = _dense_shapes([math.prod(image_shape), *hidden])

    def head_shapes(self, classes: int) -> list[Shape]:
        return _dense_shapes([self.features, classes])

    def logits(self, weights: Weights, images: Tensor, dropout: Stream | None = None) -> Tensor:
        first, *rest = layers_of(weights)
        units = affine(*first, images.flatten(1).T)
        for layer in rest:
            units = affine(*layer, units.relu())
        return units


class CNN:
    """The network of Zenke et al. 2017: two blocks of two convolutions, then dense layers."""

    CHANNELS = (32, 32, 64, 64)
    BLOCK_DROPOUT, DENSE_DROPOUT = 0.25, 0.5

    def __init__(self, image_shape: Shape, hidden: Sequence[int]) -> None:
        channels, *sides = image_shape
        self.features = hidden[-1]
        self.trunk_shapes: list[Shape] = []
        for inputs, outputs in itertools.pairwise([channels, *self.CHANNELS]):
            self.trunk_shapes += [(outputs, inputs, 3, 3), (outputs,)]
        area = math.prod(((side - 2) // 2 - 2) // 2 for side in sides)
        self.trunk_shapes += _dense_shapes([self.CHANNELS[-1] * area, *hidden])

    def head_shapes(self, classes: int) -> list[Shape]:
        return _dense_shapes([self.features, classes])

    def logits(self, weights: Weights, images: Tensor, dropout: Stream | None = None) -> Tensor:
        models, layers = len(weights[0]), layers_of(weights)
        maps = images  # image, model × channel, row, column
        for depth, (weight, bias) in enumerate(layers[:4]):
            closes_block = depth % 2 == 1
            maps = F.conv2d(
                maps,
                weight.flatten(0, 1),
                bias.flatten(),
                padding=0 if closes_block else 1,
                groups=models if depth else 1,
            )
            if closes_block:
                pooled = F.max_pool2d(maps, 2).unflatten(1, (models, -1))
                maps = _dropped(pooled, 1, self.BLOCK_DROPOUT, dropout, depth).flatten(1, 2)
            maps = maps.relu()  # the same as before pooling, on a quarter of the values
        units = maps.reshape(len(images), models, -1).permute(1, 2, 0)
        for depth, layer in enumerate(layers[4:-1], start=4):
            units = _dropped(affine(*layer, units).relu(), 0, self.DENSE_DROPOUT, dropout, depth)
        return affine(*layers[-1], units)


Network = MLP | CNN


def build_network(settings: NetworkSettings, image_shape: Shape) -> Network:
    return (CNN if settings.kind == "cnn" else MLP)(image_shape, settings.dense_layers)


def _dense_shapes(widths: Sequence[int]) -> list[Shape]:
    pairs = itertools.pairwise(widths)
    return [shape for inputs, units in pairs for shape in ((units, inputs), (units,))]


def _dropped(
    values: Tensor, model_axis: int, rate: float, stream: Stream | None, depth: int
) -> Tensor:
    """Dropout with one model's mask for all."""
    if stream is None:
        return values
    shape = values.select(model_axis, 0).shape
    kept = stream.at(depth).uniform(shape).ge_(rate) / (1 - rate)
    return values * kept.unsqueeze(model_axis)
