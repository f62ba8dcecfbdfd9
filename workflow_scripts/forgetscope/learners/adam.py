"""Adam on one flat buffer."""

import math

import torch
from torch import Tensor

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """torch.optim.Adam's arithmetic at a fraction of its overhead, and it tells its steps."""

    def __init__(self, weights: Tensor, learning_rate: float) -> None:
        self.weights = weights.detach()
        self.learning_rate = learning_rate
        self.mean = torch.zeros_like(self.weights)
        self.square = torch.zeros_like(self.weights)
        self.steps = 0

    def step(self, gradient: Tensor) -> Tensor:
        """Move the weights in place, and return how far."""
        self.steps += 1
        self.mean.lerp_(gradient, 1 - BETA1)
        self.square.mul_(BETA2).addcmul_(gradient, gradient, value=1 - BETA2)
        correction = math.sqrt(1 - BETA2**self.steps)
        rate = self.learning_rate * correction / (1 - BETA1**self.steps)
        change = (self.mean / self.square.sqrt().add_(EPSILON * correction)).mul_(-rate)
        self.weights += change
        return change

    def result(self) -> Tensor:
        """The weights. Overflow only freezes a weight, so mark it: the run must be seen to fail."""
        return self.weights.where(self.square.isfinite(), torch.nan)
