"""Variational continual learning (Nguyen, Li, Bui and Turner 2018).

    loss   mean cross-entropy under q + λ·KL(q ‖ prior)/N, for N training images

The prior is the last posterior, or N(0, 1) for the first task and for new output units. The batch
is the whole task, so an epoch is one step. Other heads sit at their priors, and are left out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor

from forgetscope import Lesson
from forgetscope.config.declarations import Listing, OptimizerSettings
from forgetscope.config.limits import SampleCount, StepCount
from forgetscope.config.networks import NetworkSettings
from forgetscope.config.section import NonNegative, Real
from forgetscope.methods.interface.stack_learner import FunctionalMethod
from forgetscope.models import costs
from forgetscope.models.architecture import Architecture, Shape
from forgetscope.models.network import Weights
from forgetscope.models.penalty import QuadraticPenalty
from forgetscope.models.stacked.gaussians import (
    Gaussians,
    sample_activations,
    sample_weights,
)
from forgetscope.models.stacked.layout import Layout, stacked
from forgetscope.models.stacked.networks import MLP
from forgetscope.models.stacked.optimizer import StackOptimizer
from forgetscope.models.stacked.shared_inputs import PickedInputs, SeparateInputs, SharedInputs
from forgetscope.runtime.streams import Stream, Streams
from forgetscope.tasks.task import UnitTask

INITIAL_DEVIATION = 0.1
WITHIN_TWO_DEVIATIONS = 0.9544997361036416

Chunk = tuple[SharedInputs, Tensor]  # images and labels
# From tensors, a chunk's images and its number, to logits by model, class, sample and image.
Logits = Callable[[Weights, SharedInputs, int], Tensor]


def chunk_sizes(device: torch.device) -> tuple[int, int]:
    """Return how many images are handled at once in training, and in prediction.

    Noise is drawn by chunk, so they are fixed. A GPU, whose noise differs anyway, would idle
    between a CPU's small chunks.
    """
    return (16_384, 256) if device.type == "cuda" else (1024, 64)


class Sample(NamedTuple):
    """This holds some examples, and the task that names their random numbers."""

    task: UnitTask
    images: Tensor
    labels: Tensor  # with a first axis of models, like the images, if each has its own
    rows: Tensor | None = None  # by model, if each takes only some of the images


@dataclass(frozen=True)
class VCLState:
    trunk: Gaussians | None  # none before the first task
    heads: dict[str, Gaussians]
    stream: Stream | None = None  # of its run, if that is not the learner's

    def posterior(self, head: str) -> Gaussians:
        assert self.trunk is not None
        return self.trunk + self.heads[head]


class VCL(FunctionalMethod[Any], OptimizerSettings):
    listing = Listing(
        "VCL",
        "variational continual learning, which keeps a distribution over each weight",
        mlp_only=True,
    )

    epochs: StepCount = 120
    """Steps on each task, each with all its examples."""
    strength: NonNegative = 1
    """λ, the weight of the KL term."""
    initial_log_variance: Real = -6
    """The log-variance of each new weight."""
    sampling: Literal["local", "weights"] = "local"
    """Whether to sample the units' values, which is quicker, or the weights."""
    weight_samples: SampleCount = 10
    """The samples in one step, with `sampling: weights`."""
    prediction_samples: SampleCount = 100
    """The samples that a test averages."""

    is_seeded = True

    def setup(self) -> None:
        network, stream = self.network_settings, self.stream
        assert isinstance(network, NetworkSettings)
        self.network = MLP(Architecture.of(network, self.image_shape))
        samples = 1 if self.sampling == "local" else self.weight_samples
        training, self.prediction_chunk = chunk_sizes(stream.device)
        images = max(training * samples, self.prediction_chunk * self.prediction_samples)
        # Each unit's centre, spread, sample and square, and their gradients.
        self.stack_limit = self.network.stack_limit(8 * images, stream)

    def start(self, stream: Stream | None = None) -> VCLState:
        return VCLState(None, {}, stream)

    def learn(self, states: Sequence[VCLState], *tasks: Lesson) -> list[VCLState]:
        [task] = tasks
        return self.learn_from(states, task, Sample(task.description, task.images, task.labels))

    def predict(self, states: Sequence[VCLState], task: UnitTask, images: Tensor) -> Tensor:
        posteriors = [state.posterior(task.head) for state in states]
        return self.predict_with(posteriors, task, images, self.streams(states))

    def trained_parameters(self, state: Any) -> int:
        return 2 * sum(
            t.numel() for part in (state.trunk, *state.heads.values()) for t in part.mean
        )

    def streams(self, states: Sequence[VCLState]) -> Streams:
        return Streams(state.stream or self.stream for state in states)

    def learn_from(self, states: Sequence[VCLState], task: Lesson, part: Sample) -> list[VCLState]:
        """Learn a `part` of the task. The first task's plain fit still sees all of it."""
        starts, priors = zip(*self._starts_and_priors(states, task), strict=True)
        posteriors = self.fit(starts, priors, part, self.streams(states).at("noise"))
        return [
            replace(state, trunk=new[:-2], heads=state.heads | {task.description.head: new[-2:]})
            for state, new in zip(states, posteriors, strict=True)
        ]

    def fit(
        self, starts: Sequence[Gaussians], priors: Sequence[Gaussians], task: Sample, noise: Streams
    ) -> list[Gaussians]:
        layout = Layout([start.mean for start in starts])
        posterior, prior = _pack(layout, starts), _moments(_pack(layout, priors))
        optimiser = self._optimiser(posterior, means=posterior.shape[1])
        chunks = _chunks(task, reused=self.sampling == "local")
        size = sum(len(images) for images, _ in chunks)
        # The KL's gradient is (μ − μ₀)/σ₀² at a mean, and (σ² − σ₀²)/2σ₀² at a log-variance.
        stiffness = self.strength / size / torch.stack([prior[1], 2 * prior[1]])
        gradient = optimiser.gradient.view_as(posterior)
        for step in costs.alike(range(self.epochs)):
            moments = _moments(posterior)
            leaves = [view.requires_grad_() for part in moments for view in layout.views(part)]
            tensors, logits = self._sampler(leaves, noise.at(task.task.key, step))
            at_leaves = _gradients(tensors, logits, chunks)
            if tensors is not leaves:
                at_leaves = list(torch.autograd.grad(tensors, leaves, at_leaves))
            torch.cat([part.flatten() for part in at_leaves], out=gradient.view(-1))
            gradient[1] *= moments[1]
            gradient += moments.sub_(prior).mul_(stiffness)
            optimiser.step()
        return list(map(Gaussians, *map(layout.unpack, optimiser.result().view_as(posterior))))

    def predict_with(
        self, posteriors: Sequence[Gaussians], task: UnitTask, images: Tensor, streams: Streams
    ) -> Tensor:
        mean = stacked([posterior.mean for posterior in posteriors])
        variance = [t.exp() for t in stacked([posterior.log_variance for posterior in posteriors])]
        samples, stream = self.prediction_samples, streams.at("prediction", task.name)
        chances = []
        for chunk, part in enumerate(map(SharedInputs, images.split(self.prediction_chunk))):
            logits = sample_activations(mean, variance, part, samples, stream.at(chunk))
            chances.append(logits.softmax(dim=1).mean(dim=2))
        return torch.cat(chances, dim=2)

    def _sampler(self, moments: Weights, stream: Streams) -> tuple[Weights, Logits]:
        """Return what the chunks of a step share, and how a chunk's logits follow from that.

        `moments` holds the means, and then the variances.
        """
        samples, half = self.weight_samples, len(moments) // 2

        def local(both: Weights, images: SharedInputs, chunk: int) -> Tensor:
            return sample_activations(both[:half], both[half:], images, 1, stream.at(chunk))

        def of_sampled(weights: Weights, images: SharedInputs, _: int) -> Tensor:
            logits = self.network.logits(weights, images.pixels[None])
            return logits.view(-1, samples, *logits.shape[1:]).transpose(1, 2)

        if self.sampling == "local":
            return moments, local
        return sample_weights(moments[:half], moments[half:], samples, stream), of_sampled

    def _starts_and_priors(
        self, states: Sequence[VCLState], task: Lesson
    ) -> Iterator[tuple[Gaussians, Gaussians]]:
        log_variance = self.initial_log_variance
        shapes = self.network.head_shapes(task.description.outputs)
        streams = [state.stream or self.stream for state in states]
        heads = [_truncated_normal(shapes, stream.at("head", task.name)) for stream in streams]
        beginners = [
            _truncated_normal(self.network.trunk_shapes, stream.at("trunk")) + head
            for state, stream, head in zip(states, streams, heads, strict=True)
            if state.trunk is None
        ]
        with costs.among(state.trunk is None for state in states):
            fitted = iter(self._plain_fit(beginners, task) if beginners else ())
        for state, head in zip(states, heads, strict=True):
            if state.trunk is None:
                start = Gaussians.around(next(fitted), log_variance)
                yield start, start.standard()
            else:
                new, old = (
                    Gaussians.around(head, log_variance),
                    state.heads.get(task.description.head),
                )
                yield state.trunk + new.after(old), state.trunk + new.standard().after(old)

    def _plain_fit(self, starts: Sequence[Weights], task: Lesson) -> list[Weights]:
        layout = Layout(starts)
        packed = layout.pack(starts)
        optimiser = self._optimiser(packed, means=len(packed))
        weights, chunks = (
            layout.views(packed),
            _chunks(Sample(task.description, task.images, task.labels), reused=False),
        )

        def logits(given: Weights, images: SharedInputs, _: int) -> Tensor:
            return self.network.logits(given, images.pixels[None]).unsqueeze(2)

        for _ in costs.alike(range(self.epochs)):
            optimiser.gradient.copy_(layout.pack([_gradients(weights, logits, chunks)]))
            optimiser.step()
        return layout.unpack(optimiser.result()[0])

    def _optimiser(self, values: Tensor, means: int) -> StackOptimizer:
        """Return an optimiser of values that begin with so many means, which alone decay."""
        row, decay = values.view(1, -1), None
        if self.weight_decay:
            decay = QuadraticPenalty(torch.zeros_like(row), torch.zeros_like(row))
            decay.stiffness[:, :means] = self.weight_decay
        return StackOptimizer(row, self, decay)


def _chunks(task: Sample, reused: bool) -> list[Chunk]:
    size, _ = chunk_sizes(task.images.device)
    if task.rows is not None:
        picks = task.rows.split(size, dim=1)
        return [(PickedInputs(task.images, r, reused), task.labels[r][:, None]) for r in picks]
    if task.labels.dim() > 1:
        each = zip(task.images.split(size, dim=1), task.labels.split(size, dim=1), strict=True)
        return [(SeparateInputs(images), labels[:, None]) for images, labels in each]
    parts = zip(task.images.split(size), task.labels.split(size), strict=True)
    return [(SharedInputs(images, reused), labels) for images, labels in parts]


def _gradients(tensors: Weights, logits: Logits, chunks: Sequence[Chunk]) -> Weights:
    """Return the gradients of each model's mean cross-entropy, worked out a chunk at a time."""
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


def _moments(packed: Tensor) -> Tensor:
    """Return the means and the variances, from the means and the log-variances."""
    moments = packed.clone()
    moments[1].exp_()
    return moments


def _truncated_normal(shapes: Sequence[Shape], stream: Stream) -> Weights:
    """Return normal values within two deviations, by inverting the distribution function."""
    reach = WITHIN_TWO_DEVIATIONS
    return [
        stream.at(index).uniform(shape, -reach, reach).erfinv() * (2**0.5 * INITIAL_DEVIATION)
        for index, shape in enumerate(shapes)
    ]
