"""Joint training, the upper bound: each step takes a batch of every task so far, from all its data.

It goes on from the last weights, so that it is tested after each task as the others are. Every
class weighs the same, whatever the size of its task.
"""

from torch import Tensor

from forgetscope import Task
from forgetscope.baselines.finetune import FineTuning


class Joint(FineTuning):
    def setup(self) -> None:
        self.earlier: list[Task] = []

    def learn(self, task: Task) -> None:
        self.earlier = [other for other in self.earlier if other.name != task.name]
        super().learn(task)
        self.earlier.append(task)

    def loss(self, task: str, images: Tensor, labels: Tensor) -> Tensor:
        loss = super().loss(task, images, labels)
        for other in self.earlier:
            weight = other.classes / len(self.model.classes_of[task])
            loss = loss + weight * super().loss(other.name, *other.sample(self.batch_size))
        return loss
