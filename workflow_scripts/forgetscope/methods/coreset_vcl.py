"""VCL with a coreset (Nguyen, Li, Bui and Turner 2018).

A few images of each task are held back from VCL. To be tested on a task, a copy of the posterior
learns them, with that posterior as its prior, and is then discarded. Where tasks share a head, the
copy learns the coresets of all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from forgetscope.config.methods import CoresetVCLSettings
from forgetscope.learners.protocol import TaskData
from forgetscope.methods.vcl import VCL, Sample, VCLState
from forgetscope.networks.gaussians import Gaussians
from forgetscope.networks.stacked import MLP
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.task import SHARED_HEAD, UnitTask


@dataclass(frozen=True)
class CoresetState:
    model: VCLState
    coresets: dict[str, Sample]
    tuned: Gaussians | None = None  # with a shared head, the one copy that serves every test


class CoresetVCL:
    mixes_tasks = False

    def __init__(self, settings: CoresetVCLSettings, network: MLP, stream: Stream) -> None:
        self.settings, self.stream = settings, stream
        self.vcl = VCL(settings, network, stream)
        self.stack_limit = self.vcl.stack_limit
        self._orders: dict[str, Tensor] = {}

    def start(self) -> CoresetState:
        return CoresetState(self.vcl.start(), {})

    def learn(self, states: Sequence[CoresetState], *tasks: TaskData) -> list[CoresetState]:
        [task] = tasks
        order, size = self._coreset_first(task), self.settings.coreset_size
        coreset, rest = (
            Sample(task.task, task.images[rows], task.labels[rows])
            for rows in (order[:size], order[size:].sort().values)
        )
        models = self.vcl.learn_from([state.model for state in states], task, part=rest)
        return [
            self._state(model, state.coresets | {task.name: coreset}, task)
            for state, model in zip(states, models, strict=True)
        ]

    def predict(self, states: Sequence[CoresetState], task: UnitTask, images: Tensor) -> Tensor:
        if shared := [state.tuned for state in states if state.tuned]:
            return self.vcl.predict_with(shared, task, images)
        posteriors = [state.model.posterior(task.name) for state in states]
        # A coreset depends on the seed and the task alone, so all the states hold the same one.
        coreset = states[0].coresets[task.name]._replace(task=task)
        tuned = self.vcl.fit(posteriors, posteriors, coreset, "coreset noise")
        return self.vcl.predict_with(tuned, task, images)

    def _state(self, model: VCLState, coresets: dict[str, Sample], task: TaskData) -> CoresetState:
        if task.task.head != SHARED_HEAD:
            return CoresetState(model, coresets)
        images = torch.cat([coreset.images for coreset in coresets.values()])
        labels = torch.cat([coreset.labels for coreset in coresets.values()])
        posterior, together = ([model.posterior(SHARED_HEAD)], Sample(task.task, images, labels))
        return CoresetState(
            model, coresets, *self.vcl.fit(posterior, posterior, together, "coreset noise")
        )

    def _coreset_first(self, task: TaskData) -> Tensor:
        """The task's rows, beginning with those of its coreset."""
        if task.name not in self._orders:
            order = self.stream.at("coreset", task.name).permutation(len(task.labels))
            if self.settings.coreset_selection == "k-center":
                points = task.images[order].flatten(1)
                order = order[_farthest_first(points, self.settings.coreset_size)]
            self._orders[task.name] = order
        return self._orders[task.name]


def _farthest_first(points: Tensor, count: int) -> Tensor:
    """All rows, beginning with `count` that are each the farthest from those before them."""
    gaps = torch.full_like(points[:, 0], torch.inf)
    for rank in range(count):
        row = gaps.argmax(dim=0, keepdim=True)
        gaps = gaps.minimum((points - points[row]).square().sum(dim=1))
        gaps.index_fill_(0, row, rank - count)  # below any distance, and in the order chosen
    return gaps.argsort(stable=True)
