"""Experience replay (Chaudhry et al. 2019, "On tiny episodic memories").

The memory holds random images, in equal shares of the earlier tasks. Each step also trains on a
batch from it, with every image going to its own task's head.
"""

import math

import torch
from torch import Tensor

from forgetscope import Task
from forgetscope.baselines.finetune import FineTuning
from forgetscope.config.methods import ReplaySettings


class Replay(FineTuning, ReplaySettings):
    def setup(self) -> None:
        self.memory: dict[str, tuple[Tensor, Tensor]] = {}

    def learn(self, task: Task) -> None:
        super().learn(task)
        share = self.memory_size // len(self.model.heads)
        self.memory[task.name] = task.sample(share)
        # Clones, since a slice would keep all of its tensor alive.
        self.memory = {
            name: (images[:share].clone(), labels[:share].clone())
            for name, (images, labels) in self.memory.items()
            if share
        }

    def loss(self, task: str, images: Tensor, labels: Tensor) -> Tensor:
        loss = super().loss(task, images, labels)
        return loss + self.remembered_loss() if self.memory else loss

    def remembered_loss(self) -> Tensor:
        losses, share = [], math.ceil(self.batch_size / len(self.memory))
        for task, (images, labels) in self.memory.items():
            rows = torch.randperm(len(labels))[:share]
            losses.append(FineTuning.loss(self, task, images[rows], labels[rows]))
        return torch.stack(losses).mean()
