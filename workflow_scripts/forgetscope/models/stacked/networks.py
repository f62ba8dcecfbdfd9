"""Networks as functions of stacked weights. Activations are laid out as (model, unit, image).

Images have a first axis of models too. If its length is 1, all the models see the same ones.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from forgetscope.models import costs
from forgetscope.models.architecture import Architecture, Shape
from forgetscope.models.network import Network, Weights, Work, as_cosines
from forgetscope.models.stacked.layout import stack_limit
from forgetscope.models.stacked.sparse import SparseRows, is_sparse
from forgetscope.models.trunks import built_in_trunk, glorot
from forgetscope.runtime.streams import Stream

USUAL_HEAD = 100  # units: for the size of a network that is nothing but a head
SPARSE_UNITS = 256
CHUNK = 256  # images at once, outside training
Affine = tuple[Tensor, Tensor]  # a layer's weight and bias


def layers_of(weights: Weights) -> list[Affine]:
    return list(zip(weights[::2], weights[1::2], strict=True))


def affine(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    """Apply every model's dense layer. Inputs that the models share take one wide product."""
    if len(inputs) > 1:
        return torch.baddbmm(bias.unsqueeze(2), weight, inputs)
    return torch.addmm(bias.reshape(-1, 1), weight.flatten(0, 1), inputs[0]).view(*bias.shape, -1)


class StackedNetwork(Network):
    """This runs a built-in network. A model has no state but its vector, so all share this."""

    def __init__(self, architecture: Architecture, has_cosine_head: bool = False) -> None:
        self.architecture, self.trunk_shapes = architecture, architecture.shapes
        self.features, self.has_cosine_head = architecture.features, has_cosine_head
        self.has_trunk = bool(self.trunk_shapes)
        self.has_dropout = any(layer.dropout for layer in architecture.layers)

    @abstractmethod
    def encode(self, trunk: Weights, images: Tensor, dropout: Sequence[Stream] = ()) -> Tensor:
        """Return the features as (model, feature, image). Each model has a stream for dropout."""

    def logits(self, weights: Weights, images: Tensor, dropout: Sequence[Stream] = ()) -> Tensor:
        """Return the outputs as (model, unit, image)."""
        *trunk, weight, bias = weights
        features = self.encode(trunk, images, dropout)
        if self.has_cosine_head:
            weight, bias, features = as_cosines(weight, bias, features, feature_axis=1)
        return affine(weight, bias, features)

    def first_vector(self, stream: Stream) -> Tensor:
        vector = torch.empty(self.trunk_size, device=stream.device, dtype=stream.dtype)
        for view, first in zip(
            self.layers(vector), glorot(self.trunk_shapes, stream), strict=False
        ):
            view.copy_(first)
        return vector

    def trunk_copy(self, like: Tensor) -> tuple[nn.Module, Weights]:
        with torch.device("meta"):  # where it draws none of a method's random numbers
            trunk = built_in_trunk(self.architecture).to(like.dtype)
        return trunk.to_empty(device=like.device), list(trunk.parameters())

    def map_features(
        self, weights: Tensor, count: int, images: Work, then: Callable[[Tensor], Tensor]
    ) -> Tensor:
        trunk = self.views(weights[None])[:-2]
        costs.add(count * self.flops(self.units_in(len(weights))) * (not costs.is_watched()))
        parts = (images(slice(start, start + CHUNK)) for start in range(0, max(1, count), CHUNK))
        return torch.cat([then(self.encode(trunk, part[None])[0].T.contiguous()) for part in parts])

    def flops(self, units: int, trains: bool = False) -> int:
        """Return the operations of one example's pass, and with `trains` its backward pass too."""
        layers = [math.prod(layer.shape) * layer.positions for layer in self.architecture.layers]
        first, *later = *layers, units * self.features
        return 2 * ((1 + trains) * first + (1 + 2 * trains) * sum(later))

    def head_shapes(self, classes: int) -> list[Shape]:
        return [(classes, self.features), (classes,)]

    def stack_limit(self, values_a_unit: int, stream: Stream) -> int:
        """Return how many models fit, if a batch takes so many values for each unit."""
        shapes = self.trunk_shapes or self.head_shapes(USUAL_HEAD)
        return stack_limit(shapes, (self.architecture.units or USUAL_HEAD) * values_a_unit, stream)


class MLP(StackedNetwork):
    def encode(self, trunk: Weights, images: Tensor, dropout: Sequence[Stream] = ()) -> Tensor:
        units, layers = images.flatten(2).mT, layers_of(trunk)
        if layers and _pays_to_skip_zeros(layers[0][0], images):
            weight, bias = layers.pop(0)
            sums = SparseRows.of(units[0].T).times_transposed(weight.flatten(0, 1))
            units = sums.view(*bias.shape, -1).add_(bias.unsqueeze(2)).relu_()
        for layer in layers:
            units = affine(*layer, units).relu_()
        return units

    def _shaped(self, part: Tensor, shape: Shape) -> Tensor:
        # In the vector a layer lies input by input, as sparse images need it.
        return part.view(len(part), *shape[::-1]).mT if len(shape) == 2 else part


class CNN(StackedNetwork):
    def encode(self, trunk: Weights, images: Tensor, dropout: Sequence[Stream] = ()) -> Tensor:
        models, layers = len(trunk[0]), layers_of(trunk)
        convolutions, dense, _ = self.architecture
        maps = _side_by_side(images)
        for depth, layer in enumerate(convolutions):
            weight, bias = layers[depth]
            kernel = weight.flatten(0, 1).to(memory_format=torch.channels_last)
            groups = models if depth else len(images)
            maps = F.conv2d(maps, kernel, bias.flatten(), padding=layer.padding, groups=groups)
            # Pooling before the ReLU gives the same values, and leaves it a quarter of the work.
            maps = F.max_pool2d(maps, 2).relu() if layer.pooled else maps.relu_()
            if dropout and layer.dropout:
                shape = len(maps), layer.shape[0], *maps.shape[2:]
                maps = maps * _side_by_side(_masks(shape, layer.dropout, dropout, depth))
        units = maps.reshape(len(maps), models, -1).permute(1, 2, 0)
        for depth, layer in enumerate(dense, start=len(convolutions)):
            units = affine(*layers[depth], units).relu_()
            if dropout:
                units = units * _masks(units.shape[1:], layer.dropout, dropout, depth)
        return units


def _pays_to_skip_zeros(weight: Tensor, images: Tensor) -> bool:
    """Say whether this is a test on mostly black images, for enough units to repay packing them."""
    is_a_test = not (torch.is_grad_enabled() or costs.is_watched()) and len(images) == 1
    return is_a_test and math.prod(weight.shape[:2]) >= SPARSE_UNITS and is_sparse(images[0])


def _side_by_side(maps: Tensor) -> Tensor:
    """Return the maps as (image, channel, row, column), with a group of channels a model."""
    return maps.transpose(0, 1).flatten(1, 2).contiguous(memory_format=torch.channels_last)


def _masks(shape: Shape, rate: float, streams: Sequence[Stream], depth: int) -> Tensor:
    draws = torch.stack([stream.at(depth).uniform(shape) for stream in streams])
    return draws.ge_(rate).div_(1 - rate)
