"""Trains many sequences by walking the tree of their prefixes.

Sequences that begin alike are the same computation, so each prefix is trained once. All prefixes
that are ready and end in the same task, whatever their lengths, are trained as one stack.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

import torch
from torch import Tensor

from forgetscope.core.progress import Progress
from forgetscope.learners.protocol import StackLearner, State
from forgetscope.runtime.checkpoints import NO_CHECKPOINT, Checkpoint
from forgetscope.tasks.task import Order, UnitTask, written
from forgetscope.training.feed import Feed

ErrorMatrix = list[list[float]]  # row i: the test errors on the tasks up to i, after task i

STACKS_AWAITING_TESTS = 8

T = TypeVar("T")


class DivergedError(Exception):
    def __init__(self, prefix: Order) -> None:
        super().__init__(f"the loss stopped being finite in the sequence '{written(prefix)}'")


def train_sequences(
    learner: StackLearner[State],
    sequences: Sequence[Order],
    feed: Feed,
    label: str = "training",
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> list[ErrorMatrix]:
    """The sequences' tasks are `placed` in their scenario."""
    errors = _Walk(learner, sequences, feed, label, checkpoint).run()
    return [
        [[errors[prefix, task.as_tested] for task in prefix] for prefix in _prefixes(sequence)]
        for sequence in sequences
    ]


@dataclass
class _Front(Generic[State]):
    """How far a walk has got. It decides all later stacks, so a resumed walk rounds alike."""

    fits_left: Counter[UnitTask]
    stack_limit: int
    # By last task: the prefixes whose parents are trained, each with its parent's state.
    ready: dict[UnitTask, dict[Order, State]] = field(default_factory=dict)
    learning: dict[Order, State] = field(default_factory=dict)  # those of the task at hand
    untested: dict[Order, State] = field(default_factory=dict)
    errors: dict[tuple[Order, UnitTask], float] = field(default_factory=dict)


class _Walk(Generic[State]):
    def __init__(
        self,
        learner: StackLearner[State],
        sequences: Sequence[Order],
        feed: Feed,
        label: str,
        checkpoint: Checkpoint,
    ) -> None:
        self.learner, self.feed, self.checkpoint = learner, feed, checkpoint
        self.children: dict[Order, list[Order]] = defaultdict(list)
        nodes = sorted({prefix for sequence in sequences for prefix in _prefixes(sequence)})
        for node in nodes:
            self.children[node[:-1]].append(node)
        # Tests wait so that they too run in large stacks; this many at most, to bound memory.
        self.backlog = min(len(sequences), STACKS_AWAITING_TESTS * learner.stack_limit)
        self.longest = max(map(len, nodes), default=0)

        self.front: _Front[State] = _Front(Counter(node[-1] for node in nodes), learner.stack_limit)
        self._release((), learner.start())
        self.front = checkpoint.restore(self.front)
        fits_done = len(nodes) - self.front.fits_left.total()
        self.progress = Progress(label, len(nodes), "fits", fits_done)

    def run(self) -> dict[tuple[Order, UnitTask], float]:
        front = self.front
        while front.learning or front.ready or front.untested:
            if front.learning:
                self._learn()
            elif front.ready and len(front.untested) < self.backlog:
                front.learning = front.ready.pop(max(front.ready, key=self._urgency))
            else:
                self._test()
        self.checkpoint.save(front)
        return front.errors

    def _urgency(self, task: UnitTask) -> float:
        """High if little would be gained by waiting for a larger stack, and much waits on it."""
        if self.learner.stack_limit == 1:  # nothing is gained, so keep few models waiting
            return max(map(len, self.front.ready[task]))
        waiting = sum(self.longest + 1 - len(node) for node in self.front.ready[task])
        return waiting / self.front.fits_left[task]

    def _release(self, parent: Order, state: State) -> None:
        for child in self.children[parent]:
            self.front.ready.setdefault(child[-1], {})[child] = state

    def _learn(self) -> None:
        task = next(iter(self.front.learning))[-1]
        learn = partial(self.learner.learn, task=self.feed.train(task))
        for node, state in self._in_stacks(learn, self.front.learning):
            self.front.untested[node] = state
            self._release(node, state)
            self.front.fits_left[task] -= 1
            self.progress.advance()

    def _test(self) -> None:
        untested, errors = self.front.untested, self.front.errors
        # Models are tested together where their heads have one width.
        due: dict[tuple[UnitTask, int], dict[Order, State]] = defaultdict(dict)
        for node, state in untested.items():
            for task in node:
                if (node, task.as_tested) not in errors:
                    due[task.as_tested, node[-1].width][node] = state
        for task, keys in itertools.groupby(sorted(due), key=lambda key: key[0]):
            test = partial(self._error_rates, task, *self.feed.test(task))
            for key in keys:
                for node, error in self._in_stacks(test, due[key]):
                    errors[node, task] = error
        for node in sorted(untested, key=len):
            if any(math.isnan(errors[node, task.as_tested]) for task in node):
                raise DivergedError(node)
        untested.clear()

    def _error_rates(
        self, task: UnitTask, images: Tensor, labels: Tensor, states: Sequence[State]
    ) -> list[float]:
        scores = self.learner.predict(states, task, images)
        mistakes = (scores.argmax(dim=1) != labels).sum(dim=1).double()
        sound = scores.isfinite().flatten(1).all(dim=1)
        return [count / len(labels) for count in mistakes.where(sound, math.nan).tolist()]

    def _in_stacks(
        self, work: Callable[[list[State]], list[T]], states: dict[Order, State]
    ) -> Iterator[tuple[Order, T]]:
        """Empties `states` through `work`, in the fewest stacks of even size that fit."""
        while states:
            size = math.ceil(len(states) / math.ceil(len(states) / self.front.stack_limit))
            nodes = list(itertools.islice(states, size))
            try:
                results = work([states[node] for node in nodes])
            except torch.OutOfMemoryError:  # the limit is an estimate, and GPUs get shared
                if size == 1:
                    raise
                self.front.stack_limit = size // 2
                continue
            for node, result in zip(nodes, results, strict=True):
                del states[node]
                yield node, result
            self.checkpoint.offer(self.front)


def _prefixes(sequence: Order) -> list[Order]:
    return [sequence[:length] for length in range(1, len(sequence) + 1)]
