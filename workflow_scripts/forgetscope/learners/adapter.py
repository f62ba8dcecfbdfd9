"""Runs a learner for one model, ours or a user's, as a stack of one."""

import copy
import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, get_args

import torch
from torch import Tensor

from forgetscope.config.plugins import UserFile
from forgetscope.config.schema import Scenario
from forgetscope.core.errors import UserError
from forgetscope.learners.heads import make_ready, width_for
from forgetscope.learners.interface import Learner, Model, Task, settings_of
from forgetscope.learners.protocol import TaskData
from forgetscope.networks.modules import Trunk
from forgetscope.runtime.plugins import blaming, subclass_in, typed_settings
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.task import UnitTask

PREDICTION_CHUNK = 1024
SIGNATURES = {"setup": [], "learn": ["task"], "predict": ["task", "images"]}


class OneModel:
    """Every call works on a copy, under global generators that are seeded for that call."""

    stack_limit = 1

    def __init__(
        self,
        kind: type[Learner],
        settings: Mapping[str, Any],
        trunk: Trunk,
        stream: Stream,
        scenario: Scenario,
        plugin: UserFile | None = None,
    ) -> None:
        self.kind, self.trunk, self.stream, self.plugin = kind, trunk, stream, plugin
        self.scenario = scenario
        with blaming(plugin):
            self.settings = typed_settings(settings_of(kind), settings)

    def start(self) -> Learner:
        trunk = self.trunk.build(self.stream)
        with self._running("setup"):
            return self.kind(Model(trunk, self.scenario), **self.settings)

    def learn(self, states: Sequence[Learner], task: TaskData) -> list[Learner]:
        [learner] = map(self._copy, states)
        given = Task(task, width_for(learner.model, task.task))
        with self._running("learn", task.task.key):
            make_ready(learner.model, task.task, self.trunk.features, self.stream)
            learner.model.train()
            learner.learn(given)
        return [self._copy(learner)]  # which leaves the gradients and the task's images behind

    def predict(self, states: Sequence[Learner], task: UnitTask, images: Tensor) -> Tensor:
        [learner] = map(self._copy, states)
        classes, scores = width_for(learner.model, task), []
        with self._running("predict", task.name), torch.no_grad():
            learner.model.eval()
            for part in images.split(PREDICTION_CHUNK):
                scores.append(learner.predict(task.name, part.clone()))
                found = tuple(scores[-1].shape) if torch.is_tensor(scores[-1]) else type(scores[-1])
                if found != (len(part), classes):
                    raise UserError(
                        f"{self.kind.__name__}.predict should return a tensor with a row an "
                        f"image and a column a class: {len(part), classes} here, not {found}."
                    )
        return torch.cat(scores).detach().to(images.device).T.unsqueeze(0)

    @contextmanager
    def _running(self, *key: str) -> Iterator[None]:
        with blaming(self.plugin):
            self.stream.at(*key).seed_globals()
            yield

    def _copy(self, learner: Learner) -> Learner:
        try:
            return copy.deepcopy(learner)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            raise UserError(
                f"{culprit(learner, copy.deepcopy)} cannot be copied ({str(error).split('.')[0]}). "
                "Keep no files or generators in the state, and detach() the tensors."
            ) from error


def culprit(learner: Learner, operation: Any) -> str:
    """The part of a learner's state on which an operation fails."""
    for name, value in vars(learner).items():
        try:
            operation(value)
        except Exception:
            return f"{type(learner).__name__}'s self.{name}"
    return f"{type(learner).__name__}'s state"


def learner_in(plugin: UserFile, scenario: Scenario) -> type[Learner]:
    kind = subclass_in(plugin, Learner, "forgetscope.Learner")
    where = f"{plugin.file}: {kind.__name__}"
    if kind.learn is Learner.learn:
        raise UserError(f"{where} needs a method learn(self, task).")
    if kind.__init__ is not Learner.__init__:
        raise UserError(
            f"{where} should have no __init__. Declare settings as in `epochs: int = 5`, and "
            "create state in setup(self)."
        )
    declared = () if "scenarios" in settings_of(kind) else getattr(kind, "scenarios", ())
    listed = declared if isinstance(declared, list | tuple | set) else ()
    meant = [name for name in get_args(Scenario) if name in listed]
    if meant and scenario not in meant:
        raise UserError(
            f"{where} says that it works only in the scenario {' or '.join(meant)}, but this "
            f"setting's is {scenario}."
        )
    for method, arguments in SIGNATURES.items():
        try:
            inspect.signature(getattr(kind, method)).bind("self", *arguments)
        except TypeError:
            wanted = ", ".join(["self", *arguments])
            raise UserError(f"{where}.{method} should take ({wanted}).") from None
    return kind
