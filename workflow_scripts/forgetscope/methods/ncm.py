"""Nearest class mean (Mensink, Verbeek, Perronnin and Csurka 2013), a null control.

    prediction   the unit of the class whose training mean μ has the least ‖x − μ‖

It uses no network. The means do not depend on the order, and so neither does its last model.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from forgetscope.learners.protocol import TaskData
from forgetscope.tasks.task import Output, UnitTask

Means = dict[Output, Tensor]


class NearestMean:
    stack_limit = 1

    def __init__(self, *_: object) -> None:
        pass

    def start(self) -> Means:
        return {}

    def learn(self, states: Sequence[Means], task: TaskData) -> list[Means]:
        vectors = task.images.flatten(1).double()
        new = {own: vectors[task.labels == own.unit].mean(dim=0) for own in task.task.targets}
        return [means | new for means in states]

    def predict(self, states: Sequence[Means], task: UnitTask, images: Tensor) -> Tensor:
        [means] = states
        own = [output for output in means if output.head == task.head]
        nearness = -torch.cdist(torch.stack([means[o] for o in own]), images.flatten(1).double())
        units = torch.tensor([output.unit for output in own], device=images.device)
        return torch.stack([nearness[units == unit].amax(dim=0) for unit in units.unique()])[None]
