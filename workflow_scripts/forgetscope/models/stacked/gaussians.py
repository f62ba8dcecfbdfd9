"""Fully connected networks whose weights are independent Gaussians."""

from dataclasses import dataclass

import torch
from torch import Tensor

from forgetscope.models.network import Weights
from forgetscope.models.stacked.networks import affine, layers_of
from forgetscope.models.stacked.shared_inputs import SharedInputs
from forgetscope.runtime.streams import Stream, Streams


@dataclass(frozen=True)
class Gaussians:
    mean: Weights
    log_variance: Weights

    @classmethod
    def around(cls, mean: Weights, log_variance: float) -> "Gaussians":
        return cls(mean, [torch.full_like(tensor, log_variance) for tensor in mean])

    def standard(self) -> "Gaussians":
        """Return N(0, 1), in the same shapes."""
        return Gaussians.around([torch.zeros_like(tensor) for tensor in self.mean], 0)

    def after(self, head: "Gaussians | None") -> "Gaussians":
        """Return this head with the units of an earlier one in place of its first units."""
        if head is None:
            return self
        pairs = (head.mean, self.mean), (head.log_variance, self.log_variance)
        return Gaussians(*(list(map(_continued, old, new)) for old, new in pairs))

    def __add__(self, later: "Gaussians") -> "Gaussians":
        return Gaussians(self.mean + later.mean, self.log_variance + later.log_variance)

    def __getitem__(self, tensors: slice) -> "Gaussians":
        return Gaussians(self.mean[tensors], self.log_variance[tensors])


def _continued(old: Tensor, new: Tensor) -> Tensor:
    return torch.cat([old, new[len(old) :]])


def sample_activations(
    mean: Weights, variance: Weights, images: SharedInputs, samples: int, stream: Stream | Streams
) -> Tensor:
    """Return a stack's logits as (model, class, sample, image), with local reparameterisation.

    Given its input, a unit is Gaussian (Kingma et al. 2015). Sampling it gives an image the same
    distribution as sampling the weights would, and all samples share the first layer's products.
    """

    def first_layer(weight: Tensor, bias: Tensor, squared: bool) -> Tensor:
        product = images.times(weight.flatten(0, 1), squared)
        return product.view(*bias.shape, -1) + bias.unsqueeze(2)

    def sample(centre: Tensor, squared_spread: Tensor, depth: int) -> Tensor:
        centre = centre.unflatten(2, (-1, len(images)))
        noise = stream.at(depth).normal((centre.shape[1], samples, len(images)))
        return torch.addcmul(centre, squared_spread.sqrt_().view_as(centre), noise)

    means, variances = layers_of(mean), layers_of(variance)
    units = sample(first_layer(*means[0], False), first_layer(*variances[0], True), 0)
    for depth in range(1, len(means)):
        given = units.relu_().flatten(2)
        centre = affine(*means[depth], given)
        units = sample(centre, affine(*variances[depth], given.square()), depth)
    return units


def sample_weights(
    mean: Weights, variance: Weights, samples: int, stream: Stream | Streams
) -> Weights:
    """Return a stack of ordinary networks, with each model's samples side by side."""
    weights = []
    for index, (centre, squared_spread) in enumerate(zip(mean, variance, strict=True)):
        noise = stream.at(index).normal((samples, *centre.shape[1:]))
        weights.append((centre[:, None] + squared_spread[:, None].sqrt() * noise).flatten(0, 1))
    return weights
