"""All that the engine knows of a learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from torch import Tensor

State = TypeVar("State")


@dataclass(frozen=True)
class Task:
    """A task's training data."""

    name: str
    classes: int
    images: Tensor  # image, channel, row, column; from 0 to 1
    labels: Tensor
    fetch: Callable[[], "Task"] | None = None  # the same again


class Learner(Protocol[State]):
    """A state is one model and all that it remembers.

    Sequences that begin alike share states, so no method may change a state that it is given.
    Nor may a model's result depend on the others in the call, or on earlier calls.
    """

    stack_limit: int
    """The most states that one call should be given."""

    def start(self) -> State: ...

    def learn(self, states: Sequence[State], task: Task) -> list[State]: ...

    def predict(self, states: Sequence[State], task: str, images: Tensor) -> Tensor:
        """Scores by model, class and image, for a task that every state has learned.

        The highest score wins. A model whose fit diverged must give scores that are not finite.
        """
        ...
