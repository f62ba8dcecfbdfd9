"""Adam on one flat buffer."""

import math

import numpy as np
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
        """Move the weights in place, and return by how much they fell."""
        rate, epsilon = self.advance()
        # No lerp or addcmul: whether they round once or twice depends on the processor.
        self.mean.mul_(BETA1).add_(gradient * (1 - BETA1))
        self.square.mul_(BETA2).add_(gradient.square().mul_(1 - BETA2))
        fall = (self.mean / _root(self.square).add_(epsilon)).mul_(rate)
        self.weights -= fall
        return fall

    def advance(self) -> tuple[float, float]:
        """Count a step. Returns its rate and ε, with both bias corrections folded in."""
        self.steps += 1
        correction = math.sqrt(1 - BETA2**self.steps)
        return self.learning_rate * correction / (1 - BETA1**self.steps), EPSILON * correction

    def result(self) -> Tensor:
        """The weights. Overflow only freezes a weight, so mark it: the run must be seen to fail."""
        return self.weights.where(self.square.isfinite(), torch.nan)


def _root(values: Tensor) -> Tensor:
    """Correctly rounded, as in C. On a CPU, PyTorch's own is often off by one in the last place."""
    return torch.from_numpy(np.sqrt(values.numpy())) if values.is_cpu else values.sqrt()
