"""Fine-tuning: each task is learned with no regard for the earlier ones."""

import torch
import torch.nn.functional as F
from torch import Tensor

from forgetscope import Learner, Task
from forgetscope.config.methods import FineTuningSettings


class FineTuning(Learner, FineTuningSettings):
    def learn(self, task: Task) -> None:
        optimiser = torch.optim.Adam(self.model.parameters(), self.learning_rate, fused=True)
        for _ in range(self.epochs):
            for images, labels in task.batches(self.batch_size):
                optimiser.zero_grad()
                self.loss(task.name, images, labels).backward()
                self.before_step()
                optimiser.step()

    def loss(self, task: str, images: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(self.model(images, task), labels)

    def before_step(self) -> None:
        """A method that changes the gradients does so here."""
