"""A dataset on the device, handed out a task at a time."""

from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from forgetscope.data.dataset import Dataset, Split
from forgetscope.data.tasks import classes_of, rows_of
from forgetscope.learners.protocol import Task


class Feed:
    def __init__(
        self, dataset: Dataset, device: torch.device, dtype: torch.dtype = torch.float32
    ) -> None:
        self.dataset, self.device, self.dtype = dataset, device, dtype
        # Kept as bytes: a quarter of the memory, and a task is converted in milliseconds.
        self._train = torch.as_tensor(dataset.train.images, device=device)
        self._test = torch.as_tensor(dataset.test.images, device=device)

    def train(self, task: str) -> Task:
        examples = self._examples(task, self.dataset.train, self._train)
        return Task(task, len(classes_of(task)), *examples, partial(self.train, task))

    def test(self, task: str) -> tuple[Tensor, Tensor]:
        return self._examples(task, self.dataset.test, self._test)

    def __deepcopy__(self, memo: object) -> Self:
        """A learner that keeps a task keeps its feed, which never changes."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Feed, (self.dataset, self.device, self.dtype)

    def _examples(self, task: str, split: Split, images: Tensor) -> tuple[Tensor, Tensor]:
        rows, labels = (torch.as_tensor(a, device=self.device) for a in rows_of(task, split))
        return images.index_select(0, rows).to(self.dtype).div_(255), labels
