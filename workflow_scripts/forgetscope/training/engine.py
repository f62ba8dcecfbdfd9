"""Trains many sequences by walking the tree of their prefixes.

Sequences that begin alike are the same computation, so each prefix is trained once. All prefixes
that are ready and end in the same task, whatever their lengths, are trained as one stack.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from forgetscope.learners.protocol import Learner, State
from forgetscope.progress import Progress
from forgetscope.sequences.sets import Order
from forgetscope.training.feed import Feed

ErrorMatrix = list[list[float]]  # row i: the test errors on the tasks up to i, after task i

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
        self.backlog = len(sequences)
        self.errors: dict[tuple[Order, str], float] = {}
        self.progress = Progress(label, len(nodes), "fits")

    def run(self) -> dict[tuple[Order, str], float]:
        self._release((), self.learner.start())
        while self.ready:
            self._learn(max(self.ready, key=lambda task: len(self.ready[task])))
            if len(self.untested) >= self.backlog or not self.ready:
                self._test()
        return self.errors

    def _release(self, parent: Order, state: State) -> None:
        for child in self.children[parent]:
            self.ready[child[-1]][child] = state

    def _learn(self, task: str) -> None:
        data = self.feed.train(task)
        for nodes, parents in _stacks(self.ready.pop(task), self.learner.stack_limit):
            for node, state in zip(nodes, self.learner.learn(parents, data), strict=True):
                self.untested[node] = state
                self._release(node, state)
            self.progress.advance(len(nodes))

    def _test(self) -> None:
        diverged = []
        for task in sorted({task for node in self.untested for task in node}):
            images, labels = self.feed.test(task)
            knowing = {node: state for node, state in self.untested.items() if task in node}
            for nodes, states in _stacks(knowing, self.learner.stack_limit):
                scores = self.learner.predict(states, task, images)
                mistakes = (scores.argmax(dim=1) != labels).sum(dim=1).tolist()
                finite = scores.isfinite().flatten(1).all(dim=1).tolist()
                for node, wrong, sound in zip(nodes, mistakes, finite, strict=True):
                    self.errors[node, task] = wrong / len(labels)
                    if not sound:
                        diverged.append(node)
        if diverged:
            raise DivergedError(min(diverged, key=len))
        self.untested.clear()


def _prefixes(sequence: Order) -> list[Order]:
    return [sequence[:length] for length in range(1, len(sequence) + 1)]


def _stacks(states: Mapping[Order, T], limit: int) -> Iterator[tuple[list[Order], list[T]]]:
    """The fewest stacks within the limit, of even size."""
    nodes = list(states)
    count = -(-len(nodes) // limit)
    for first in range(count):
        chosen = nodes[first::count]
        yield chosen, [states[node] for node in chosen]
