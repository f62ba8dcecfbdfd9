"""A dataset, handed to the device a task at a time."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from forgetscope.data.dataset import Dataset, Split
from forgetscope.learners.protocol import TaskData
from forgetscope.tasks.task import UnitTask


@dataclass(frozen=True, eq=False)
class Feed:
    dataset: Dataset
    device: torch.device
    dtype: torch.dtype = torch.float32

    def train(self, task: UnitTask) -> TaskData:
        return TaskData(task, *self._examples(task, self.dataset.train), partial(self.train, task))

    def test(self, task: UnitTask) -> tuple[Tensor, Tensor]:
        return self._examples(task, self.dataset.test)

    def __deepcopy__(self, memo: object) -> Self:
        """A learner that keeps a task keeps its feed, which never changes."""
        return self

    def _examples(self, task: UnitTask, split: Split) -> tuple[Tensor, Tensor]:
        examples, ranks = task.examples(split)
        units = np.array(task.units)[ranks] if task.units else ranks
        images, labels = (torch.as_tensor(a, device=self.device) for a in (examples, units))
        values = images.to(self.dtype)
        return values if images.is_floating_point() else values.div_(255), labels
