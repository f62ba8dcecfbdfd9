"""Many models' weights in one flat buffer."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

Weights = list[Tensor]  # each layer's weight, then its bias
Shape = tuple[int, ...]

# How many parameters a stack may hold: what stays in a CPU's cache, and what keeps a GPU busy.
CPU_BUDGET, GPU_BUDGET = 600_000, 16_000_000


def stack_limit(shapes: Sequence[Shape], device: torch.device) -> int:
    budget = CPU_BUDGET if device.type == "cpu" else GPU_BUDGET
    return max(1, budget // sum(map(math.prod, shapes)))


class Layout:
    """Orders the buffer by tensor and then by model.

    The first layers of all models then form one matrix, and an optimiser's step is a few
    operations on one tensor however many models and layers there are.
    """

    def __init__(self, models: Sequence[Weights]) -> None:
        self.shapes = [(len(models), *tensor.shape) for tensor in models[0]]
        self.sizes = [math.prod(shape) for shape in self.shapes]

    def pack(self, models: Sequence[Weights]) -> Tensor:
        return torch.cat([t.flatten() for alike in zip(*models, strict=True) for t in alike])

    def views(self, flat: Tensor) -> Weights:
        """The stacked weights, each with a leading axis of models."""
        parts = flat.split(self.sizes)
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def unpack(self, flat: Tensor) -> list[Weights]:
        # Copies, so that one waiting model does not keep its whole stack in memory.
        return [[t.clone() for t in own] for own in zip(*self.views(flat.detach()), strict=True)]


def stacked(models: Sequence[Weights]) -> Weights:
    return [torch.stack(alike) for alike in zip(*models, strict=True)]
