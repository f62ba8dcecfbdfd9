"""The optimisers: Adam and SGD, with torch.optim's arithmetic, on a row of weights a model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from forgetscope.config.declarations import OptimizerSettings
from forgetscope.models.penalty import QuadraticPenalty
from forgetscope.models.stacked.kernels import optimizer as kernels
from forgetscope.models.stacked.kernels.optimizer import BETA1, BETA2, EPSILON


class StackOptimizer:
    """This moves `weights` in place. Write the loss's gradient to `gradient`, and call `step`."""

    def __init__(
        self,
        weights: Tensor,
        settings: OptimizerSettings,
        penalty: QuadraticPenalty | None = None,
        tracks_path: bool = False,
        rates: Sequence[float] = (),
    ) -> None:
        """Start from `weights` of (model, weight). `rates` gives each model its learning rate."""

        def zeros(needed: bool) -> Tensor:
            return torch.zeros_like(weights if needed else weights[:, :0])

        self.weights, self.penalty = weights, penalty
        self.momentum = float(settings.momentum)
        rates = rates or [settings.learning_rate] * len(weights)
        # Each is filled in on the device, since to copy a list there would wait for it.
        self.rates = torch.stack([weights.new_full((1,), r, dtype=torch.float64) for r in rates])
        self.is_adam, self.tracks_path = settings.optimizer == "adam", tracks_path
        self.gradient, self.path = torch.empty_like(weights), zeros(tracks_path)  # Σ −gradient·Δθ
        self.mean, self.square = zeros(self.is_adam or bool(self.momentum)), zeros(self.is_adam)
        self.steps = weights.new_zeros(len(weights), 1, dtype=torch.float64)

        # Then a step is only weights −= rate·gradient, which a backward pass can do as it goes.
        self.is_plain = not (self.is_adam or self.momentum or penalty or tracks_path)

    @cached_property
    def compiled(self) -> tuple[kernels.Optimizer, Any]:
        """Return its tensors and its loop as the kernels take them, which only a CPU can."""
        unused = [self.weights[:, :0].contiguous()] * 2
        buffers = self.weights, self.gradient, self.mean, self.square, *(self.penalty or unused)
        arrays = (t.numpy() for t in (*buffers, self.path, self.steps[:, 0], self.rates[:, 0]))
        optimizer = kernels.Optimizer._make([*arrays, self.momentum])
        return optimizer, kernels.update_for(optimizer)

    def step(self, models: slice = slice(0, 1)) -> None:
        if self.weights.is_cpu:
            kernels.step(*self.compiled, models.start, models.stop)
        else:
            self.step_in_pytorch(models)

    def step_in_pytorch(self, models: slice) -> None:
        weights, gradient, mean = self.weights[models], self.gradient[models], self.mean[models]
        way = gradient
        if self.penalty:
            anchor, stiffness = self.penalty
            way = (weights - anchor[models]).mul_(stiffness[models]).add_(way)
        if self.is_adam:
            change = self._adam(way, models)
        else:
            way = mean.mul_(self.momentum).add_(way) if self.momentum else way
            change = way * self.rates[models].to(way)
        weights -= change
        if self.tracks_path:
            self.path[models].add_(change.mul_(gradient))

    def go_on_from(self, model: int, steps: float, moments: Sequence[Tensor]) -> None:
        self.steps[model] = steps
        for ours, given in zip((self.mean, self.square), moments, strict=False):
            ours[model] = given[: ours.shape[1]]

    def result(self, models: slice = slice(None)) -> Tensor:
        """Return the weights, with NaN for any that an overflow of Adam's moments has stalled."""
        weights = self.weights[models]
        return weights + self.square[models] * 0 if self.is_adam else weights

    def _adam(self, way: Tensor, models: slice) -> Tensor:
        mean, square, steps = self.mean[models], self.square[models], self.steps[models].add_(1)
        correction = (1 - BETA2**steps).sqrt()
        rate, epsilon = self.rates[models] * correction / (1 - BETA1**steps), EPSILON * correction
        mean.mul_(BETA1).add_(way * (1 - BETA1))
        square.mul_(BETA2).add_(way.square().mul_(1 - BETA2))
        return (mean / square.sqrt().add_(epsilon.to(way))).mul_(rate.to(way))
