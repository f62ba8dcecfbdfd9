"""Synaptic intelligence (Zenke, Poole and Ganguli 2017).

    loss        mean cross-entropy + λ·Σ Ω(θ − θ*)²
    each step   ω ← ω − g·Δθ, for the gradient g of the cross-entropy alone and Adam's real step Δθ
    each task   Ω ← max(0, Ω + ω/((θ − θ*)² + ξ)),  θ* ← θ,  ω ← 0

Earlier heads get no gradient and sit at their anchors, so a fit leaves them out.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from forgetscope.config.learners import SISettings
from forgetscope.learners.adam import Adam
from forgetscope.learners.networks import Network, summed_cross_entropy
from forgetscope.learners.protocol import Task
from forgetscope.learners.stack import Layout, Shape, Weights, stack_limit, stacked
from forgetscope.streams import Stream


@dataclass(frozen=True)
class SIState:
    trunk: Weights
    importance: Weights
    heads: dict[str, Weights]


class SI:
    def __init__(self, settings: SISettings, network: Network, stream: Stream) -> None:
        self.settings, self.network, self.stream = settings, network, stream
        self.stack_limit = stack_limit(network.trunk_shapes, stream.device)

    def start(self) -> SIState:
        shapes = self.network.trunk_shapes
        trunk = [_glorot(shape, self.stream.at("trunk", i)) for i, shape in enumerate(shapes)]
        return SIState(trunk, [torch.zeros_like(tensor) for tensor in trunk], {})

    def learn(self, states: Sequence[SIState], task: Task) -> list[SIState]:
        head = [task.images.new_zeros(shape) for shape in self.network.head_shapes(task.classes)]
        models = [state.trunk + head for state in states]
        layout = Layout(models)
        anchor = layout.pack(models)
        importance = layout.pack([state.importance + head for state in states])
        stiffness = 2 * self.settings.strength * importance
        weights = anchor.clone().requires_grad_()
        path = torch.zeros_like(anchor)
        adam = Adam(weights, self.settings.learning_rate)

        for step, batch in enumerate(self._batches(task)):
            dropout = self.stream.at("dropout", task.name, step)
            logits = self.network.logits(layout.views(weights), task.images[batch], dropout)
            loss = summed_cross_entropy(logits, task.labels[batch]) / len(batch)
            [gradient] = torch.autograd.grad(loss, weights)
            change = adam.step(torch.addcmul(gradient, stiffness, adam.weights - anchor))
            path.addcmul_(gradient, change, value=-1)

        learned = adam.result()
        importance += path / ((learned - anchor).square() + self.settings.damping)
        results = zip(layout.unpack(learned), layout.unpack(importance.clamp(min=0)), strict=True)
        return [
            SIState(model[:-2], omega[:-2], state.heads | {task.name: model[-2:]})
            for state, (model, omega) in zip(states, results, strict=True)
        ]

    def predict(self, states: Sequence[SIState], task: str, images: Tensor) -> Tensor:
        weights = stacked([state.trunk + state.heads[task] for state in states])
        return torch.cat([self.network.logits(weights, part) for part in images.split(256)], dim=2)

    def _batches(self, task: Task) -> Iterator[Tensor]:
        for epoch in range(self.settings.epochs):
            order = self.stream.at("batches", task.name, epoch).permutation(len(task.labels))
            yield from order.split(self.settings.batch_size)


def _glorot(shape: Shape, stream: Stream) -> Tensor:
    if len(shape) == 1:
        return torch.zeros(shape, device=stream.device, dtype=stream.dtype)
    bound = math.sqrt(6 / ((shape[0] + shape[1]) * math.prod(shape[2:])))
    return stream.uniform(shape, -bound, bound)
