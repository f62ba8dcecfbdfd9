"""Variational continual learning (Nguyen, Li, Bui and Turner 2018).

    loss   mean cross-entropy under q + λ·KL(q ‖ prior)/N, for N training images

The prior is the last posterior, or N(0, 1) for the first task and for new output units. The batch
is the whole task, so an epoch is one step. Other heads sit at their priors, and are left out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor

from forgetscope.config.methods import VCLSettings
from forgetscope.learners.protocol import TaskData
from forgetscope.networks.architecture import Shape
from forgetscope.networks.descent import Descent, Pull
from forgetscope.networks.gaussians import (
    Gaussians,
    kl_divergence,
    sample_activations,
    sample_weights,
)
from forgetscope.networks.shared_inputs import SharedInputs
from forgetscope.networks.stack import Layout, Weights, stacked
from forgetscope.networks.stacked import MLP
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.task import UnitTask

INITIAL_DEVIATION = 0.1
WITHIN_TWO_DEVIATIONS = 0.9544997361036416

Chunk = tuple[SharedInputs, Tensor]  # images and labels
# From tensors, a chunk's images and its number, to logits by model, class, sample and image.
Logits = Callable[[Weights, SharedInputs, int], Tensor]


def chunk_sizes(device: torch.device) -> tuple[int, int]:
    """Images handled at once in training and in prediction, to bound memory.

    Noise is drawn by chunk, so they are fixed. A GPU, whose noise differs anyway, would idle
    between a CPU's small chunks.
    """
    return (16_384, 256) if device.type == "cuda" else (1024, 64)


class Sample(NamedTuple):
    """Some examples, and the task that names their random numbers."""

    task: UnitTask
    images: Tensor
    labels: Tensor


@dataclass(frozen=True)
class VCLState:
    trunk: Gaussians | None  # none before the first task
    heads: dict[str, Gaussians]

    def posterior(self, head: str) -> Gaussians:
        assert self.trunk is not None
        return self.trunk + self.heads[head]


class VCL:
    mixes_tasks = False

    def __init__(self, settings: VCLSettings, network: MLP, stream: Stream) -> None:
        self.settings, self.network, self.stream = settings, network, stream
        samples = 1 if settings.sampling == "local" else settings.weight_samples
        training, self.prediction_chunk = chunk_sizes(stream.device)
        images = max(training * samples, self.prediction_chunk * settings.prediction_samples)
        # Each unit's centre, spread, sample and square, and their gradients.
        self.stack_limit = network.stack_limit(8 * images, stream)

    def start(self) -> VCLState:
        return VCLState(None, {})

    def learn(self, states: Sequence[VCLState], *tasks: TaskData) -> list[VCLState]:
        [task] = tasks
        return self.learn_from(states, task, Sample(task.task, task.images, task.labels))

    def predict(self, states: Sequence[VCLState], task: UnitTask, images: Tensor) -> Tensor:
        return self.predict_with([state.posterior(task.head) for state in states], task, images)

    def learn_from(
        self, states: Sequence[VCLState], task: TaskData, part: Sample
    ) -> list[VCLState]:
        """Learn a `part` of the task. The first task's plain fit still sees all of it."""
        starts, priors = zip(*(self._start_and_prior(state, task) for state in states), strict=True)
        posteriors = self.fit(starts, priors, part, "noise")
        return [
            VCLState(posterior[:-2], state.heads | {task.task.head: posterior[-2:]})
            for state, posterior in zip(states, posteriors, strict=True)
        ]

    def fit(
        self, starts: Sequence[Gaussians], priors: Sequence[Gaussians], task: Sample, purpose: str
    ) -> list[Gaussians]:
        layout = Layout([start.mean for start in starts])
        posterior, prior = _pack(layout, starts).requires_grad_(), _pack(layout, priors)
        descent = self._descent(posterior.detach(), means=posterior.shape[1])
        chunks = _chunks(task, reused=self.settings.sampling == "local")
        for step in range(self.settings.epochs):
            mean, log_variance = posterior
            tensors, logits = self._sampler(
                layout.views(mean),
                layout.views(log_variance.exp()),
                self.stream.at(purpose, task.task.key, step),
            )
            divergence = kl_divergence(mean, log_variance, *prior)
            roots = [*tensors, self.settings.strength * divergence / len(task.labels)]
            slopes = [*_gradients(tensors, logits, chunks), torch.ones_like(divergence)]
            [gradient] = torch.autograd.grad(roots, posterior, slopes)
            descent.gradient.copy_(gradient.flatten())
            descent.step()
        return list(map(Gaussians, *map(layout.unpack, descent.result().view_as(posterior))))

    def predict_with(
        self, posteriors: Sequence[Gaussians], task: UnitTask, images: Tensor
    ) -> Tensor:
        mean = stacked([posterior.mean for posterior in posteriors])
        variance = [t.exp() for t in stacked([posterior.log_variance for posterior in posteriors])]
        samples, stream = self.settings.prediction_samples, self.stream.at("prediction", task.name)
        chances = []
        for chunk, part in enumerate(map(SharedInputs, images.split(self.prediction_chunk))):
            logits = sample_activations(mean, variance, part, samples, stream.at(chunk))
            chances.append(logits.softmax(dim=1).mean(dim=2))
        return torch.cat(chances, dim=2)

    def _sampler(self, mean: Weights, variance: Weights, stream: Stream) -> tuple[Weights, Logits]:
        """What all the chunks of a step share, and how a chunk's logits follow from that."""
        samples, half = self.settings.weight_samples, len(mean)

        def local(both: Weights, images: SharedInputs, chunk: int) -> Tensor:
            return sample_activations(both[:half], both[half:], images, 1, stream.at(chunk))

        def of_sampled(weights: Weights, images: SharedInputs, _: int) -> Tensor:
            logits = self.network.logits(weights, images.pixels[None])
            return logits.view(-1, samples, *logits.shape[1:]).transpose(1, 2)

        if self.settings.sampling == "local":
            return mean + variance, local
        return sample_weights(mean, variance, samples, stream), of_sampled

    def _start_and_prior(self, state: VCLState, task: TaskData) -> tuple[Gaussians, Gaussians]:
        log_variance = self.settings.initial_log_variance
        shapes = self.network.head_shapes(task.task.outputs)
        head = _truncated_normal(shapes, self.stream.at("head", task.name))
        if state.trunk is None:
            trunk = _truncated_normal(self.network.trunk_shapes, self.stream.at("trunk"))
            start = Gaussians.around(self._plain_fit(trunk + head, task), log_variance)
            return start, start.standard()
        new, old = Gaussians.around(head, log_variance), state.heads.get(task.task.head)
        return state.trunk + new.after(old), state.trunk + new.standard().after(old)

    def _plain_fit(self, start: Weights, task: TaskData) -> Weights:
        layout = Layout([start])
        packed = layout.pack([start])
        descent = self._descent(packed, means=len(packed))
        weights, chunks = layout.views(packed), _chunks(task, reused=False)

        def logits(given: Weights, images: SharedInputs, _: int) -> Tensor:
            return self.network.logits(given, images.pixels[None]).unsqueeze(2)

        for _ in range(self.settings.epochs):
            descent.gradient.copy_(layout.pack([_gradients(weights, logits, chunks)]))
            descent.step()
        return layout.unpack(descent.result()[0])[0]

    def _descent(self, values: Tensor, means: int) -> Descent:
        """The values begin with so many means, which alone feel any weight decay."""
        row, pull = values.view(1, -1), None
        if self.settings.weight_decay:
            pull = Pull(torch.zeros_like(row), torch.zeros_like(row))
            pull.stiffness[:, :means] = self.settings.weight_decay
        return Descent(row, self.settings, pull)


def _chunks(task: TaskData | Sample, reused: bool) -> list[Chunk]:
    size, _ = chunk_sizes(task.images.device)
    parts = zip(task.images.split(size), task.labels.split(size), strict=True)
    return [(SharedInputs(images, reused), labels) for images, labels in parts]


def _gradients(tensors: Weights, logits: Logits, chunks: Sequence[Chunk]) -> Weights:
    """Of each model's cross-entropy, averaged over all images and samples, a chunk at a time."""
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    size = sum(len(images) for images, _ in chunks)
    for chunk, (images, labels) in enumerate(chunks):
        scores = logits(leaves, images, chunk)
        every = labels.expand(len(scores), *scores.shape[2:])
        losses = F.cross_entropy(scores, every, reduction="none")  # its own sum varies on a GPU
        (losses.sum() / (size * scores.shape[2])).backward()
    return [cast(Tensor, leaf.grad) for leaf in leaves]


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
