"""Trains many sequences by walking the tree of their prefixes.

Sequences that begin alike are the same computation, so each prefix is trained once. All prefixes
that are ready and end in the same task, whatever their lengths, are trained as one stack.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Generic, TypeVar

import torch
from torch import Tensor

from forgetscope.learners.protocol import Learner, State
from forgetscope.progress import Progress
from forgetscope.sequences.sets import Order
from forgetscope.training.feed import Feed

ErrorMatrix = list[list[float]]  # row i: the test errors on the tasks up to i, after task i

STACKS_AWAITING_TESTS = 8

T = TypeVar("T")


class DivergedError(Exception):
    def __init__(self, prefix: Order) -> None:
        super().__init__(f"the loss stopped being finite in the sequence '{' '.join(prefix)}'")


def train_sequences(
    learner: Learner[State], sequences: Sequence[Order], feed: Feed, label: str = "training"
) -> list[ErrorMatrix]:
    errors = _Walk(learner, sequences, feed, label).run()
    return [
        [[errors[prefix, task] for task in prefix] for prefix in _prefixes(sequence)]
        for sequence in sequences
    ]


class _Walk(Generic[State]):
    def __init__(
        self, learner: Learner[State], sequences: Sequence[Order], feed: Feed, label: str
    ) -> None:
        self.learner, self.feed = learner, feed
        self.children: dict[Order, list[Order]] = defaultdict(list)
        nodes = sorted({prefix for sequence in sequences for prefix in _prefixes(sequence)})
        for node in nodes:
            self.children[node[:-1]].append(node)
        # By last task: the prefixes whose parents are trained, each with its parent's state.
        self.ready: dict[str, dict[Order, State]] = defaultdict(dict)
        # Tests wait so that they too run in large stacks; this many at most, to bound memory.
        self.untested: dict[Order, State] = {}
        self.backlog = min(len(sequences), STACKS_AWAITING_TESTS * learner.stack_limit)
        self.errors: dict[tuple[Order, str], float] = {}
        self.fits_left = Counter(node[-1] for node in nodes)
        self.longest = max(map(len, nodes), default=0)
        self.stack_limit = learner.stack_limit
        self.progress = Progress(label, len(nodes), "fits")

    def run(self) -> dict[tuple[Order, str], float]:
        self._release((), self.learner.start())
        while self.ready:
            self._learn(max(self.ready, key=self._urgency))
            if len(self.untested) >= self.backlog or not self.ready:
                self._test()
        return self.errors

    def _urgency(self, task: str) -> float:
        """High if little would be gained by waiting for a larger stack, and much waits on it."""
        return sum(self.longest + 1 - len(node) for node in self.ready[task]) / self.fits_left[task]

    def _release(self, parent: Order, state: State) -> None:
        for child in self.children[parent]:
            self.ready[child[-1]][child] = state

    def _learn(self, task: str) -> None:
        learn = partial(self.learner.learn, task=self.feed.train(task))
        for node, state in self._in_stacks(learn, self.ready.pop(task)):
            self.untested[node] = state
            self._release(node, state)
            self.fits_left[task] -= 1
            self.progress.advance()

    def _test(self) -> None:
        for task in sorted({task for node in self.untested for task in node}):
            test = partial(self._error_rates, task, *self.feed.test(task))
            knowing = {node: state for node, state in self.untested.items() if task in node}
            for node, error in self._in_stacks(test, knowing):
                self.errors[node, task] = error
        for node in sorted(self.untested, key=len):
            if any(math.isnan(self.errors[node, task]) for task in node):
                raise DivergedError(node)
        self.untested.clear()

    def _error_rates(
        self, task: str, images: Tensor, labels: Tensor, states: Sequence[State]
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
            size = math.ceil(len(states) / math.ceil(len(states) / self.stack_limit))
            nodes = list(itertools.islice(states, size))
            try:
                results = work([states[node] for node in nodes])
            except torch.OutOfMemoryError:  # the limit is an estimate, and GPUs get shared
                if size == 1:
                    raise
                self.stack_limit = size // 2
                continue
            for node, result in zip(nodes, results, strict=True):
                del states[node]
                yield node, result


def _prefixes(sequence: Order) -> list[Order]:
    return [sequence[:length] for length in range(1, len(sequence) + 1)]
