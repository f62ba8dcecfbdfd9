"""Adam with a quadratic pull towards the starting weights, and the path integral of the loss."""

from ctypes import c_double, c_int64

import torch
from torch import Tensor

from forgetscope.networks.adam import BETA1, BETA2, Adam
from forgetscope.networks.kernels.native import address, compiled


class Anchored:
    """Descends on loss + ½·Σ stiffness·(θ − anchor)². Write the loss's gradient to `gradient`."""

    def __init__(self, anchor: Tensor, stiffness: Tensor, learning_rate: float) -> None:
        self.anchor, self.stiffness = anchor, stiffness
        self.adam = adam = Adam(anchor.clone(), learning_rate)
        self.gradient = torch.empty_like(anchor)
        self.path = torch.zeros_like(anchor)  # Σ −gradient·Δθ
        self._kernels = None
        if anchor.is_cpu:
            self._kernels = compiled("anchored", anchor.itemsize, BETA1=BETA1, BETA2=BETA2)
            moving = self.gradient, adam.weights, adam.mean, adam.square
            buffers = *moving, anchor, stiffness, self.path
            self._buffers = *map(address, buffers), c_int64(len(anchor))

    def step(self) -> None:
        if self._kernels:
            self._kernels.step(*self._buffers, *map(c_double, self.adam.advance()))
        else:
            total = (self.adam.weights - self.anchor).mul_(self.stiffness).add_(self.gradient)
            self.path += self.adam.step(total).mul_(self.gradient)
