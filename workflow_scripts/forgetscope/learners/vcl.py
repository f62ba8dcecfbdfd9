"""Variational continual learning (Nguyen, Li, Bui and Turner 2018).

    loss   mean cross-entropy under q + λ·KL(q ‖ prior)/N, for N training images

The prior is the last posterior, or N(0, 1) for the first task and for a new head. The batch is the
whole task, so an epoch is one step. Earlier heads sit at their priors, so a fit leaves them out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from forgetscope.config.learners import VariationalSettings
from forgetscope.learners.adam import Adam
from forgetscope.learners.gaussians import (
    Gaussians,
    kl_divergence,
    sample_activations,
    sample_weights,
)
from forgetscope.learners.networks import MLP, summed_cross_entropy
from forgetscope.learners.protocol import Task
from forgetscope.learners.stack import Layout, Shape, Weights, stack_limit, stacked
from forgetscope.streams import Stream

# Images handled at once, to bound memory. Noise is drawn by chunk, so these are fixed.
TRAINING_CHUNK, PREDICTION_CHUNK = 1024, 64
INITIAL_DEVIATION = 0.1
WITHIN_TWO_DEVIATIONS = 0.9544997361036416


@dataclass(frozen=True)
class VCLState:
    trunk: Gaussians | None  # none before the first task
    heads: dict[str, Gaussians]

    def posterior(self, task: str) -> Gaussians:
        assert self.trunk is not None
        return self.trunk + self.heads[task]


class VCL:
    def __init__(self, settings: VariationalSettings, network: MLP, stream: Stream) -> None:
        self.settings, self.network, self.stream = settings, network, stream
        self.stack_limit = stack_limit(network.trunk_shapes, stream.device)

    def start(self) -> VCLState:
        return VCLState(None, {})

    def learn(self, states: Sequence[VCLState], task: Task) -> list[VCLState]:
        return self.learn_from(states, task, part=task)

    def predict(self, states: Sequence[VCLState], task: str, images: Tensor) -> Tensor:
        return self.predict_with([state.posterior(task) for state in states], task, images)

    def learn_from(self, states: Sequence[VCLState], task: Task, part: Task) -> list[VCLState]:
        """Learn a `part` of the task. The first task's plain fit still sees all of it."""
        starts, priors = zip(*(self._start_and_prior(state, task) for state in states), strict=True)
        posteriors = self.fit(starts, priors, part, "noise")
        return [
            VCLState(posterior[:-2], state.heads | {task.name: posterior[-2:]})
            for state, posterior in zip(states, posteriors, strict=True)
        ]

    def fit(
        self, starts: Sequence[Gaussians], priors: Sequence[Gaussians], task: Task, purpose: str
    ) -> list[Gaussians]:
        layout = Layout([start.mean for start in starts])
        posterior, prior = _pack(layout, starts).requires_grad_(), _pack(layout, priors)
        adam = Adam(posterior, self.settings.learning_rate)
        size = len(task.labels)
        for step in range(self.settings.epochs):
            stream = self.stream.at(purpose, task.name, step)
            (self.settings.strength * kl_divergence(*posterior, *prior) / size).backward()
            for chunk, (images, labels) in enumerate(_chunks(task)):
                logits = self._sample(
                    Gaussians(*map(layout.views, posterior)), images, stream, chunk
                )
                (summed_cross_entropy(logits, labels) / (size * logits.shape[2])).backward()
            _descend(adam, posterior)
        return list(map(Gaussians, *map(layout.unpack, adam.result())))

    def predict_with(self, posteriors: Sequence[Gaussians], task: str, images: Tensor) -> Tensor:
        stack = Gaussians(
            stacked([posterior.mean for posterior in posteriors]),
            stacked([posterior.log_variance for posterior in posteriors]),
        )
        samples, stream = self.settings.prediction_samples, self.stream.at("prediction", task)
        chances = [
            sample_activations(stack, part, samples, stream.at(chunk)).softmax(dim=1).mean(dim=2)
            for chunk, part in enumerate(images.split(PREDICTION_CHUNK))
        ]
        return torch.cat(chances, dim=2)

    def _sample(self, stack: Gaussians, images: Tensor, stream: Stream, chunk: int) -> Tensor:
        if self.settings.sampling == "local":
            return sample_activations(stack, images, 1, stream.at(chunk))
        return sample_weights(stack, self.network, images, self.settings.weight_samples, stream)

    def _start_and_prior(self, state: VCLState, task: Task) -> tuple[Gaussians, Gaussians]:
        log_variance = self.settings.initial_log_variance
        shapes = self.network.head_shapes(task.classes)
        head = _truncated_normal(shapes, self.stream.at("head", task.name))
        if state.trunk is None:
            trunk = _truncated_normal(self.network.trunk_shapes, self.stream.at("trunk"))
            start = Gaussians.around(self._plain_fit(trunk + head, task), log_variance)
            return start, start.standard()
        new = Gaussians.around(head, log_variance)
        return state.trunk + new, state.trunk + new.standard()

    def _plain_fit(self, start: Weights, task: Task) -> Weights:
        layout = Layout([start])
        weights = layout.pack([start]).requires_grad_()
        adam = Adam(weights, self.settings.learning_rate)
        for _ in range(self.settings.epochs):
            for images, labels in _chunks(task):
                logits = self.network.logits(layout.views(weights), images)
                (summed_cross_entropy(logits, labels) / len(task.labels)).backward()
            _descend(adam, weights)
        return layout.unpack(adam.result())[0]


def _descend(adam: Adam, parameters: Tensor) -> None:
    assert parameters.grad is not None
    adam.step(parameters.grad)
    parameters.grad = None


def _chunks(task: Task) -> Iterator[tuple[Tensor, Tensor]]:
    return zip(task.images.split(TRAINING_CHUNK), task.labels.split(TRAINING_CHUNK), strict=True)


def _pack(layout: Layout, models: Sequence[Gaussians]) -> Tensor:
    means = layout.pack([model.mean for model in models])
    return torch.stack([means, layout.pack([model.log_variance for model in models])])


def _truncated_normal(shapes: Sequence[Shape], stream: Stream) -> Weights:
    """Cut off at two deviations, by inverting the distribution function."""
    reach = WITHIN_TWO_DEVIATIONS
    return [
        stream.at(index).uniform(shape, -reach, reach).erfinv() * (2**0.5 * INITIAL_DEVIATION)
        for index, shape in enumerate(shapes)
    ]
