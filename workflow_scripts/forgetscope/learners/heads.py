"""Giving one model the head that its next task needs."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from forgetscope.learners.interface import Model
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.task import UnitTask


class GrowingHead(nn.ModuleList):
    """A linear layer in blocks, so that a weight keeps its name and shape as classes arrive."""

    @property
    def weight(self) -> Tensor:
        return torch.cat([block.get_parameter("weight") for block in self])

    @property
    def bias(self) -> Tensor:
        return torch.cat([block.get_parameter("bias") for block in self])

    @property
    def out_features(self) -> int:
        return sum(len(block.get_parameter("bias")) for block in self)

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features, self.weight, self.bias)


def make_ready(model: Model, task: UnitTask, features: int, stream: Stream) -> None:
    def layer(units: int) -> nn.Module:
        return nn.Linear(features, units).to(stream.device, stream.dtype)

    missing = task.outputs - width_for(model, task)
    if task.name not in model.heads:
        if model.scenario != "task" and model.heads:
            model.heads[task.name] = next(iter(model.heads.values()))
        else:
            model.heads[task.name] = GrowingHead() if model.scenario == "class" else layer(missing)
    if model.scenario == "class" and missing:
        model.heads[task.name].append(layer(missing))  # type: ignore[operator]
    model.classes_of[task.name] = list(task.classes)
    model._widths[task.head] = task.outputs


def width_for(model: Model, task: UnitTask) -> int:
    """Of the head that this task uses, as it is now."""
    return model._widths.get(task.head, 0)
