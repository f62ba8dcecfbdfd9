"""Fully connected networks whose weights are independent Gaussians."""

from dataclasses import dataclass

import torch
from torch import Tensor

from forgetscope.learners.networks import MLP, affine, layers_of
from forgetscope.learners.stack import Weights
from forgetscope.streams import Stream


@dataclass(frozen=True)
class Gaussians:
    mean: Weights
    log_variance: Weights

    @classmethod
    def around(cls, mean: Weights, log_variance: float) -> "Gaussians":
        return cls(mean, [torch.full_like(tensor, log_variance) for tensor in mean])

    def standard(self) -> "Gaussians":
        """N(0, 1), in the same shapes."""
        return Gaussians.around([torch.zeros_like(tensor) for tensor in self.mean], 0)

    def __add__(self, later: "Gaussians") -> "Gaussians":
        return Gaussians(self.mean + later.mean, self.log_variance + later.log_variance)

    def __getitem__(self, tensors: slice) -> "Gaussians":
        return Gaussians(self.mean[tensors], self.log_variance[tensors])


def kl_divergence(
    mean: Tensor, log_variance: Tensor, prior_mean: Tensor, prior_log_variance: Tensor
) -> Tensor:
    log_ratio = log_variance - prior_log_variance
    shift = (mean - prior_mean).square() * (-prior_log_variance).exp()
    return (log_ratio.exp() + shift - log_ratio - 1).sum() / 2


def sample_activations(stack: Gaussians, images: Tensor, samples: int, stream: Stream) -> Tensor:
    """Logits by model, class, sample and image, with local reparameterisation.

    Given its input, a unit is Gaussian (Kingma et al. 2015). Sampling it gives an image the same
    distribution as sampling the weights would, and all samples share the first layer's products.
    """
    means = layers_of(stack.mean)
    variances = layers_of([tensor.exp() for tensor in stack.log_variance])
    units = images.flatten(1).T
    for depth, (mean, variance) in enumerate(zip(means, variances, strict=True)):
        if depth:
            units = units.relu().flatten(2)
        centre = affine(*mean, units).unflatten(2, (-1, len(images)))
        spread = affine(*variance, units.square()).sqrt().view_as(centre)
        noise = stream.at(depth).normal((centre.shape[1], samples, len(images)))
        units = torch.addcmul(centre, spread, noise)
    return units


def sample_weights(
    stack: Gaussians, network: MLP, images: Tensor, samples: int, stream: Stream
) -> Tensor:
    """The same logits, from sampled networks that all the images share."""
    weights = []
    for index, (mean, log_variance) in enumerate(zip(stack.mean, stack.log_variance, strict=True)):
        noise = stream.at(index).normal((samples, *mean.shape[1:]))
        weights.append((mean[:, None] + (log_variance[:, None] / 2).exp() * noise).flatten(0, 1))
    return network.logits(weights, images).unflatten(0, (-1, samples)).transpose(1, 2)
