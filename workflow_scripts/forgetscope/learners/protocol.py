"""All that the engine knows of a learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from torch import Tensor

from forgetscope.tasks.task import UnitTask

State = TypeVar("State")


@dataclass(frozen=True)
class TaskData:
    """A task's training examples, on a device."""

    task: UnitTask
    images: Tensor  # image, channel, row, column, from 0 to 1; or a row a vector
    labels: Tensor  # output units
    fetch: Callable[[], "TaskData"]  # the same again

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def classes(self) -> int:
        return len(self.task.classes)


class StackLearner(Protocol[State]):
    """A state is one model and all that it remembers.

    Sequences that begin alike share states, so no method may change a state that it is given.
    Nor may a model's result depend on the others in the call, or on earlier calls. A method in
    config/methods.py is made from its settings, a `Network` and a `Stream`.
    """

    stack_limit: int
    """The most states that one call should be given."""

    def start(self) -> State: ...

    def learn(self, states: Sequence[State], task: TaskData) -> list[State]:
        """The task names its `head`, which may exist already, and how many `outputs` that needs."""
        ...

    def predict(self, states: Sequence[State], task: UnitTask, images: Tensor) -> Tensor:
        """Scores by model, output unit and image, for a task that every state has learned.

        The highest score wins. A model whose fit diverged must give scores that are not finite.
        """
        ...
