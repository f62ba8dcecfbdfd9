"""A dataset, handed to the device a task at a time."""

import torch
from torch import Tensor

from forgetscope.data.dataset import Dataset
from forgetscope.learners.protocol import TaskData
from forgetscope.networks.table import Table
from forgetscope.tasks.task import UnitTask


class Feed:
    def __init__(
        self, dataset: Dataset, device: torch.device, dtype: torch.dtype = torch.float32
    ) -> None:
        self.dataset = dataset
        self.training, self.testing = (
            Table(s, device, dtype) for s in (dataset.train, dataset.test)
        )

    def train(self, task: UnitTask) -> TaskData:
        return TaskData(task, self.training, *self.training.rows_of(task))

    def test(self, task: UnitTask) -> tuple[Tensor, Tensor]:
        rows, labels = self.testing.rows_of(task)
        return self.testing.images_of(task, rows), labels
