"""Synaptic intelligence (Zenke, Poole and Ganguli 2017).

    loss        mean cross-entropy + λ·Σ Ω(θ − θ*)²
    each step   ω ← ω − g·Δθ, for the gradient g of the cross-entropy alone and Adam's real step Δθ
    each task   Ω ← max(0, Ω + ω/((θ − θ*)² + ξ)),  θ* ← θ,  ω ← 0

Other tasks' heads get no gradient and sit at their anchors, so a fit leaves them out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from forgetscope.config.methods import SISettings
from forgetscope.learners.protocol import TaskData
from forgetscope.networks.anchored import Anchored
from forgetscope.networks.stack import Weights, grown, stacked
from forgetscope.networks.stacked import Network
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.task import UnitTask

PREDICTION_CHUNK = 256


@dataclass(frozen=True)
class SIState:
    trunk: Weights
    importance: Weights
    heads: dict[str, Weights]
    head_importance: dict[str, Weights]


class SI:
    def __init__(self, settings: SISettings, network: Network, stream: Stream) -> None:
        self.settings, self.network, self.stream = settings, network, stream
        # Each unit's value, its gradient, and a temporary.
        values = 3 * max(settings.batch_size, PREDICTION_CHUNK)
        self.stack_limit = network.stack_limit(values, stream)

    def start(self) -> SIState:
        trunk = self.network.first_weights(self.stream)
        return SIState(trunk, [torch.zeros_like(tensor) for tensor in trunk], {}, {})

    def learn(self, states: Sequence[SIState], task: TaskData) -> list[SIState]:
        head, key = task.task.head, task.task.key
        new = list(map(task.images.new_zeros, self.network.head_shapes(task.task.outputs)))
        models = [state.trunk + grown(state.heads.get(head), new) for state in states]
        layout = self.network.layout(models, task.images)
        anchor = layout.pack(models)
        importance = layout.pack(
            [s.importance + grown(s.head_importance.get(head), new) for s in states]
        )
        descent = Anchored(
            anchor, 2 * self.settings.strength * importance, self.settings.learning_rate
        )
        weights, gradients = layout.views(descent.adam.weights), layout.views(descent.gradient)
        differentiate = self.network.differentiator(task.images, weights, gradients)
        for step, (rows, targets) in enumerate(self._batches(task)):
            differentiate(rows, targets, self.stream.at("dropout", key, step))
            descent.step()

        learned = descent.adam.result()
        importance += descent.path / ((learned - anchor).square() + self.settings.damping)
        results = zip(layout.unpack(learned), layout.unpack(importance.clamp(min=0)), strict=True)
        return [
            SIState(
                model[:-2],
                omega[:-2],
                state.heads | {head: model[-2:]},
                state.head_importance | {head: omega[-2:]},
            )
            for state, (model, omega) in zip(states, results, strict=True)
        ]

    def predict(self, states: Sequence[SIState], task: UnitTask, images: Tensor) -> Tensor:
        weights = stacked([state.trunk + state.heads[task.head] for state in states])
        parts = images.split(PREDICTION_CHUNK)
        return torch.cat([self.network.logits(weights, part) for part in parts], dim=2)

    def _batches(self, task: TaskData) -> Iterator[tuple[Tensor, Tensor]]:
        """Rows of the task, and one-hot targets by unit and image."""
        classes = torch.arange(task.task.outputs, device=task.labels.device)
        targets, size = (classes[:, None] == task.labels).to(task.images), self.settings.batch_size
        for epoch in range(self.settings.epochs):
            order = self.stream.at("batches", task.task.key, epoch).permutation(len(task.labels))
            yield from zip(order.split(size), targets[:, order].split(size, dim=1), strict=True)
