"""Synaptic intelligence (Zenke, Poole and Ganguli 2017).

    loss        mean cross-entropy + λ·Σ Ω(θ − θ*)²
    each step   ω ← ω − g·Δθ, for the gradient g of the cross-entropy alone and Adam's real step Δθ
    each task   Ω ← max(0, Ω + ω/((θ − θ*)² + ξ)),  θ* ← θ,  ω ← 0

Earlier heads get no gradient and sit at their anchors, so a fit leaves them out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from forgetscope.config.methods import SISettings
from forgetscope.learners.protocol import TaskData
from forgetscope.networks.anchored import Anchored
from forgetscope.networks.stack import Weights, stack_limit, stacked
from forgetscope.networks.stacked import Network
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.task import UnitTask

PREDICTION_CHUNK = 256


@dataclass(frozen=True)
class SIState:
    trunk: Weights
    importance: Weights
    heads: dict[str, Weights]


class SI:
    def __init__(self, settings: SISettings, network: Network, stream: Stream) -> None:
        self.settings, self.network, self.stream = settings, network, stream
        self.stack_limit = 1
        if network.units:
            # Each unit's value, its gradient, and a temporary.
            activations = 3 * network.units * max(settings.batch_size, PREDICTION_CHUNK)
            self.stack_limit = stack_limit(network.trunk_shapes, activations, stream)

    def start(self) -> SIState:
        trunk = self.network.first_weights(self.stream)
        return SIState(trunk, [torch.zeros_like(tensor) for tensor in trunk], {})

    def learn(self, states: Sequence[SIState], task: TaskData) -> list[SIState]:
        head = [task.images.new_zeros(shape) for shape in self.network.head_shapes(task.classes)]
        models = [state.trunk + head for state in states]
        layout = self.network.layout(models, task.images)
        anchor = layout.pack(models)
        importance = layout.pack([state.importance + head for state in states])
        descent = Anchored(
            anchor, 2 * self.settings.strength * importance, self.settings.learning_rate
        )
        weights, gradients = layout.views(descent.adam.weights), layout.views(descent.gradient)
        differentiate = self.network.differentiator(task.images, weights, gradients)
        for step, (rows, targets) in enumerate(self._batches(task)):
            differentiate(rows, targets, self.stream.at("dropout", task.name, step))
            descent.step()

        learned = descent.adam.result()
        importance += descent.path / ((learned - anchor).square() + self.settings.damping)
        results = zip(layout.unpack(learned), layout.unpack(importance.clamp(min=0)), strict=True)
        return [
            SIState(model[:-2], omega[:-2], state.heads | {task.name: model[-2:]})
            for state, (model, omega) in zip(states, results, strict=True)
        ]

    def predict(self, states: Sequence[SIState], task: UnitTask, images: Tensor) -> Tensor:
        weights = stacked([state.trunk + state.heads[task.name] for state in states])
        parts = images.split(PREDICTION_CHUNK)
        return torch.cat([self.network.logits(weights, part) for part in parts], dim=2)

    def _batches(self, task: TaskData) -> Iterator[tuple[Tensor, Tensor]]:
        """Rows of the task, and one-hot targets by class and image."""
        classes = torch.arange(task.classes, device=task.labels.device)
        targets, size = (classes[:, None] == task.labels).to(task.images), self.settings.batch_size
        for epoch in range(self.settings.epochs):
            order = self.stream.at("batches", task.name, epoch).permutation(len(task.labels))
            yield from zip(order.split(size), targets[:, order].split(size, dim=1), strict=True)
