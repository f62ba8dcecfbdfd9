"""Giving one model the head that its next task needs."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import skip_init

from forgetscope.core.errors import UserError
from forgetscope.learners.interface import Model
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.task import UnitTask


class GrowingHead(nn.ModuleList):
    """A linear layer in blocks, so that a weight keeps its name and shape as classes arrive."""

    @property
    def weight(self) -> Tensor:
        return self._joined("weight")

    @property
    def bias(self) -> Tensor:
        return self._joined("bias")

    @property
    def in_features(self) -> int:
        return self._parts("weight")[0].shape[1]

    @property
    def out_features(self) -> int:
        return sum(map(len, self._parts("bias")))

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features, torch.cat(self._parts("weight")), torch.cat(self._parts("bias")))

    def _parts(self, name: str) -> list[Tensor]:
        return [getattr(block, name) for block in self]

    def _joined(self, name: str) -> Tensor:
        """In the blocks' own memory, since a learner's write to a copy would be lost unnoticed."""
        parts = self._parts(name)
        whole, memory = torch.cat(parts), parts[0].untyped_storage()
        if memory.nbytes() == whole.nbytes and all(p.untyped_storage() is memory for p in parts):
            whole.data = parts[0].data.as_strided(whole.shape, whole.stride())
        else:  # a copy of the model, or a new block, has parted them
            for part, rows in zip(parts, whole.data.split(list(map(len, parts))), strict=True):
                part.data = rows
        return whole


def new_units(features: int, units: int, stream: Stream) -> nn.Module:
    """At zero, as under every other method."""
    layer: nn.Module = skip_init(
        nn.Linear, features, units, device=stream.device, dtype=stream.dtype
    )
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer


def make_ready(model: Model, task: UnitTask, features: int, stream: Stream) -> None:
    def layer(units: int) -> nn.Module:
        return new_units(features, units, stream)

    missing = task.outputs - width_for(model, task)
    if task.name not in model.heads:
        if model.scenario != "task" and model.heads:
            model.heads[task.name] = next(iter(model.heads.values()))
        else:
            model.heads[task.name] = GrowingHead() if model.scenario == "class" else layer(missing)
    if model.scenario == "class" and missing:
        head = model.heads[task.name]
        if not isinstance(head, GrowingHead):
            raise UserError(
                f"the learner replaced the head with a {type(head).__name__}, which cannot grow "
                "as classes arrive. Leave model.heads as it is, and keep a head of your own on "
                'self; or declare scenarios = ("task",).'
            )
        head.append(layer(missing))
    model.classes_of[task.name] = list(task.classes)
    model._widths[task.head] = task.outputs


def width_for(model: Model, task: UnitTask) -> int:
    """Of the head that this task uses, as it is now."""
    return model._widths.get(task.head, 0)
