"""Trains many sequences by walking the tree of their prefixes.

Sequences that begin alike under one seed are the same computation, so each prefix is trained once.
Prefixes that are ready are trained as a stack, whatever their seeds: those of one length if the
learner can mix tasks, and otherwise those that end in the same task. What a task holds, and how a
model is scored on it, is left to a `TaskSource`.
"""

import copy
import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import torch

from forgetscope.core.progress import Progress
from forgetscope.methods.interface.examples import Lesson
from forgetscope.methods.interface.monitor import Errors, Measured, Monitor
from forgetscope.methods.interface.stack_learner import StackLearner, State, Unfinished
from forgetscope.models.costs import aside, metered
from forgetscope.runtime.checkpoints import NO_CHECKPOINT, Checkpoint
from forgetscope.runtime.out_of_memory import is_out_of_memory
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.task import Order, UnitTask
from forgetscope.training.folds import Parts, of_a_run
from forgetscope.training.records import Costs
from forgetscope.training.runs import Run, Score

Group = UnitTask | int  # what the prefixes of a stack have in common
STACKS_AWAITING_TESTS = 8
T = TypeVar("T")


class Trained(NamedTuple):
    """This holds a model that is to be scored."""

    state: Any
    tasks: Order  # that it has learned
    is_last: bool  # some sequence ends with it


class Scored(NamedTuple):
    """This says how one model did in one test."""

    values: dict[tuple[str, str], float]  # by a task's name and a metric. NaN if it diverged
    folds: Mapping[str, Parts] = {}  # by measure
    details: Any = None  # for the source alone


class TaskSource(Protocol):
    """This gives the tasks' training data, and scores models on the tasks."""

    def train(self, task: UnitTask) -> Lesson:
        """Return a task's training data."""

    def size(self, task: UnitTask) -> int:
        """Return a task's number of training examples."""

    def tests(self, learner: StackLearner[Any], learned: Order) -> Sequence[Hashable]:
        """Return the tests of a model. Models with an equal one take it together."""

    def score(
        self, test: Any, learner: StackLearner[Any], models: Sequence[Trained]
    ) -> list[Scored]:
        """Return each model's result in one of those tests."""

    def errors_so_far(
        self, learner: StackLearner[Any], learned: Order, states: Sequence[Any]
    ) -> list[Errors]:
        """Return each state's errors inside the last of these tasks."""

    def completed(self, run: Run, details: Sequence[Sequence[Any]]) -> Run:
        """Return the run with what the details of each step's tests add to it."""


def train_sequences(
    learners: Sequence[StackLearner[State]],
    sequences: Sequence[Order],
    source: TaskSource,
    label: str = "training",
    checkpoint: Checkpoint = NO_CHECKPOINT,
    streams: Sequence[Stream] = (),
    every: int | None = None,
) -> list[list[Run]]:
    """Return each learner's run of each sequence, whose tasks are `placed` in their scenario.

    The learners share their stacks, so any of them must be able to train all the states. `streams`
    gives each sequence a seed, in place of the learner's. Models are also tested inside their
    tasks, after `every` so many examples.
    """
    return _Walk(learners, sequences, streams, source, label, checkpoint, every).run()


class Node(NamedTuple):
    """This names a prefix, as it is learned from one of the first states."""

    start: int
    tasks: Order


@dataclass
class _Frontier(Generic[State]):
    """This says how far a walk has got. It decides later stacks, so a resumed walk rounds alike."""

    fits_left: Counter[Group]
    stack_limit: int
    # The prefixes whose parents are trained, each with its parent's state. A first state is none
    # until it is needed, since every sequence may have its own.
    ready: dict[Group, dict[Node, State | None]] = field(default_factory=dict)
    learning: dict[Node, State | None] = field(default_factory=dict)  # those at hand
    unfinished: Any = None  # the fit of the first of those, if it can be saved as it goes
    untested: dict[Node, State] = field(default_factory=dict)
    results: dict[Node, dict[Hashable, Scored | None]] = field(default_factory=dict)  # by test
    measured: dict[Node, Measured] = field(default_factory=dict)
    sizes: dict[Node, tuple[int, int]] = field(default_factory=dict)  # parameters, and bytes


class _Walk(Generic[State]):
    def __init__(
        self,
        learners: Sequence[StackLearner[State]],
        sequences: Sequence[Order],
        streams: Sequence[Stream],
        source: TaskSource,
        label: str,
        checkpoint: Checkpoint,
        every: int | None,
    ) -> None:
        self.learner = learner = min(learners, key=lambda learner: learner.stack_limit)
        self.source, self.checkpoint, self.every = source, checkpoint, every
        # A learner that draws nothing has one first state, so its sequences still share their fits.
        seeds: Sequence[Stream | None] = [None] * len(sequences)
        if streams and learner.is_seeded:
            seeds = streams
        starts = list(itertools.product(range(len(learners)), dict.fromkeys(seeds)))
        numbers = {start: number for number, start in enumerate(starts)}
        self.first_state: Callable[[int], State] = functools.lru_cache(1)(
            lambda number: learners[starts[number][0]].start(starts[number][1])
        )
        self.paths = [
            [_path(numbers[n, seed], tasks) for seed, tasks in zip(seeds, sequences, strict=True)]
            for n in range(len(learners))
        ]
        self.children: dict[Node, list[Node]] = defaultdict(list)
        paths = list(itertools.chain(*self.paths))
        self.ends = {path[-1] for path in paths}
        nodes = sorted(set(itertools.chain(*paths)))
        for node in nodes:
            self.children[Node(node.start, node.tasks[:-1])].append(node)
        # Tests wait so that they too run in large stacks; this many at most, to bound memory.
        waiting = STACKS_AWAITING_TESTS * learner.stack_limit if learner.stack_limit > 1 else 1
        self.backlog = min(len(learners) * len(sequences), waiting)
        # One stack goes to the end first, so that few models wait. Other learners gain by taking
        # a task once for all: VCL fills its stacks so, and a control's fit is mostly the reading.
        self.goes_deep = learner.mixes_tasks or (learner.stack_limit == 1 and learner.is_seeded)
        self.longest = max(map(len, sequences), default=0)
        fits = Counter(map(self._group, nodes))
        self.frontier: _Frontier[State] = _Frontier(fits, learner.stack_limit)
        for start in range(len(starts)):
            self._release(Node(start, ()), None)
        self.frontier = checkpoint.restore(self.frontier)
        fits_done = len(nodes) - self.frontier.fits_left.total()
        self.progress = Progress(label, len(nodes), "fits", fits_done)

    def run(self) -> list[list[Run]]:
        frontier = self.frontier
        while frontier.learning or frontier.ready or frontier.untested:
            if frontier.learning:
                self._learn()
            elif frontier.ready and len(frontier.untested) < self.backlog:
                self._choose()
            else:
                self._test()
        return [list(map(self._run_along, paths)) for paths in self.paths]

    def _run_along(self, path: Sequence[Node]) -> Run:
        tasks = path[-1].tasks
        steps = [list(filter(None, self.frontier.results[node].values())) for node in path]
        seen = itertools.accumulate(map(self.source.size, tasks))
        scores = [
            Score(step, examples, task, metric, value)
            for step, (examples, results) in enumerate(zip(seen, steps, strict=True), 1)
            for result in results
            for (task, metric), value in result.values.items()
        ]
        details = [[result.details for result in results] for results in steps]
        measured = [self.frontier.measured[node] for node in path]
        tests, every = [test for each in measured for test in each.tests], self.every or 0
        within = [[number * every, *test.values] for number, test in enumerate(tests, 1)]
        by_step = [[result.folds for result in results if result.folds] for results in steps]
        by_fold = of_a_run(by_step, [test.folds for test in tests])
        spent = sum(each.seconds for each in measured), sum(each.flops for each in measured)
        parameters, stored = self.frontier.sizes[path[-1]]
        costs = Costs(round(spent[0], 6), round(spent[1]), stored / 1e6, parameters)
        names = [task.name for task in tasks]
        run = Run(names, scores, by_fold=by_fold, within=within or (), costs=costs)
        return self.source.completed(run, details)

    def _group(self, node: Node) -> Group:
        return len(node.tasks) if self.goes_deep else node.tasks[-1]

    def _choose(self) -> None:
        frontier = self.frontier
        group = max(frontier.ready, key=self._urgency)
        frontier.learning = frontier.ready.pop(group)
        if self.goes_deep:
            nodes = list(frontier.learning)
            if later := nodes[self._stack_size(len(nodes)) :]:
                frontier.ready[group] = {node: frontier.learning.pop(node) for node in later}

    def _urgency(self, group: Group) -> float:
        """Return more if little is gained by waiting for a larger stack, and much waits on it."""
        ready = self.frontier.ready[group]
        if self.learner.mixes_tasks or self.learner.stack_limit == 1:  # then nothing is gained
            return max(len(node.tasks) for node in ready)
        waiting = sum(self.longest + 1 - len(node.tasks) for node in ready)
        return waiting / self.frontier.fits_left[group]

    def _release(self, parent: Node, state: State | None) -> None:
        for child in self.children[parent]:
            self.frontier.ready.setdefault(self._group(child), {})[child] = state

    def _learn(self) -> None:
        frontier, data = self.frontier, functools.cache(self.source.train)

        def learn(nodes: Sequence[Node]) -> list[State]:
            parents = [
                self.first_state(node.start)
                if (state := frontier.learning[node]) is None
                else state
                for node in nodes
            ]
            lessons = [self._monitored(data(node.tasks[-1]), node) for node in nodes]
            accounts = [frontier.measured[node] for node in nodes]
            self.learner._unfinished = Unfinished(frontier.unfinished, offer)
            try:
                with metered(accounts, watches=not self.learner.counts_flops):
                    taught = lessons if self.learner.mixes_tasks else lessons[:1]
                    states = self.learner.learn(parents, *taught)
            finally:
                self.learner._unfinished, frontier.unfinished = Unfinished(), None
            for node, lesson, parent, state in zip(nodes, lessons, parents, states, strict=True):
                self._end_the_tests(lesson, parent, state)
                if node in self.ends:
                    stored = self.learner.stored_bytes(state, lesson._table)
                    frontier.sizes[node] = self.learner.trained_parameters(state), stored
            self.progress.advance(len(nodes))
            return states

        def offer(fit: object) -> None:
            frontier.unfinished = fit
            with aside():
                self.checkpoint.offer(frontier)

        for node, state in self._in_stacks(learn, frontier.learning):
            frontier.untested[node] = state
            self._release(node, state)
            frontier.fits_left[self._group(node)] -= 1

    def _monitored(self, lesson: Lesson, node: Node) -> Lesson:
        """Return a copy of the lesson, with the monitor of this node's fit."""
        if self.frontier.unfinished is None:
            self.frontier.measured[node] = Measured()
        points = range(0)
        if self.every:
            before = sum(map(self.source.size, node.tasks[:-1]))
            points = range(self.every - before % self.every, len(lesson) + 1, self.every)
        score = functools.partial(self.source.errors_so_far, self.learner, node.tasks)
        twin, measured = copy.copy(lesson), self.frontier.measured[node]
        twin._monitor = Monitor(measured, points, len(lesson), score, self.learner.stack_limit)
        return twin

    def _end_the_tests(self, lesson: Lesson, parent: State, state: State) -> None:
        """Take those that are left. A learner that never paused learns the task anew for each."""

        def after(count: int) -> State:
            return self.learner.learn([parent], lesson.cut_short(count))[0]

        monitor = lesson._monitor
        assert monitor
        for due, count in enumerate(() if monitor.has_paused else monitor.points, 1):
            if count < len(lesson):
                monitor.test(due, functools.partial(after, count))
        monitor.test(len(monitor.points), lambda: state)
        monitor.flush()

    def _test(self) -> None:
        untested, results = self.frontier.untested, self.frontier.results
        due: dict[Hashable, dict[Node, None]] = defaultdict(dict)
        for node in untested:
            tests = dict.fromkeys(self.source.tests(self.learner, node.tasks))
            for test, result in results.setdefault(node, tests).items():
                if result is None:
                    due[test][node] = None

        def score(test: Hashable, nodes: Sequence[Node]) -> list[Scored]:
            models = [Trained(untested[node], node.tasks, node in self.ends) for node in nodes]
            return self.source.score(test, self.learner, models)

        for test in sorted(due, key=repr):
            for node, result in self._in_stacks(functools.partial(score, test), due[test]):
                results[node][test] = result
        untested.clear()

    def _stack_size(self, models: int) -> int:
        """Return the size of the fewest even stacks that fit."""
        return math.ceil(models / math.ceil(models / self.frontier.stack_limit))

    def _in_stacks(
        self, work: Callable[[Sequence[Node]], list[T]], waiting: dict[Node, Any]
    ) -> Iterator[tuple[Node, T]]:
        """Yield each node's result of `work`, and take it from the front of those waiting."""
        while waiting:
            nodes = list(itertools.islice(waiting, size := self._stack_size(len(waiting))))
            try:
                results = work(nodes)
            except RuntimeError as error:  # the limit is an estimate, and GPUs get shared
                if size == 1 or not is_out_of_memory(error):
                    raise
                results = None
            if results is None:  # only now has the traceback let go of the stack's tensors
                torch.cuda.empty_cache()  # for cuBLAS, cuDNN and other jobs, which allocate apart
                self.frontier.stack_limit = size // 2
                continue
            for node, result in zip(nodes, results, strict=True):
                del waiting[node]
                yield node, result
            self.checkpoint.offer(self.frontier)


def _path(start: int, sequence: Order) -> list[Node]:
    return [Node(start, sequence[:length]) for length in range(1, len(sequence) + 1)]
