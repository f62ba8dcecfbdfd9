"""The `exact` estimator: e = 1/λ² + F/(2β), where the variational objective is stationary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor, nn

from forgetscope.checkpoints import NO_CHECKPOINT, Checkpoint
from forgetscope.config.schema import ExactFit
from forgetscope.data.dataset import Split
from forgetscope.data.tasks import classes_of
from forgetscope.progress import Progress
from forgetscope.task2vec.distance import Embeddings, Floats
from forgetscope.task2vec.probe import Probe

BATCH_SIZE = 64


def embed(
    probe: Probe,
    data: Split,
    tasks: Sequence[str],
    fit: ExactFit,
    beta: float,
    label: str,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Embeddings:
    prior = probe.per_filter(1 / probe.prior_variances().double()).cpu().numpy()
    information = fisher(probe, data, tasks, fit.head_penalty, label, checkpoint)
    return Embeddings(prior + information / (2 * beta), np.tile(prior, (len(tasks), 1)))


def batch_size(probe: Probe) -> int:
    return max(1, BATCH_SIZE * 32**2 // probe.image_size**2)


def fit_head(negative: Floats, positive: Floats, penalty: float) -> Floats:
    """Logistic regression with penalty·‖w‖², from zero. Returns w with the bias appended."""
    # With each row signed by its label, the loss is the mean of softplus(−row·head).
    rows = np.pad(np.concatenate([negative, positive]), ((0, 0), (0, 1)), constant_values=1)
    rows[: len(negative)] *= -1
    ridge = np.append(np.full(negative.shape[1], penalty), 0)

    def loss_and_gradient(head: Floats) -> tuple[float, Floats]:
        margins = rows @ head
        loss = np.logaddexp(0, -margins).mean() + ridge @ head**2
        return loss, 2 * ridge * head - expit(-margins) @ rows / len(rows)

    def curvature_along(head: Floats, direction: Floats) -> Floats:
        chances = expit(rows @ head)
        weights = chances * (1 - chances) / len(rows)
        return np.asarray(2 * ridge * direction + (weights * (rows @ direction)) @ rows)

    solution = minimize(
        loss_and_gradient,
        np.zeros(len(ridge)),
        method="trust-ncg",  # Newton's method, without ever building the Hessian
        jac=True,
        hessp=curvature_along,
        options={"gtol": 1e-12},
    )
    return solution.x


@dataclass
class _Done:
    """The three passes, as far as they have got."""

    sums: Tensor
    features: dict[int, Floats] = field(default_factory=dict)
    heads: list[Floats] = field(default_factory=list)
    batches: int = 0


def fisher(
    probe: Probe,
    data: Split,
    tasks: Sequence[str],
    penalty: float,
    label: str,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Floats:
    """For each task and filter, the mean of p(1−p)(∂z/∂w)² over images and the filter's weights."""
    pairs = [classes_of(task) for task in tasks]
    numbers = sorted({number for pair in pairs for number in pair})
    images = {number: probe.framed(data.images[data.labels == number]) for number in numbers}
    filters = sum(convolution.out_channels for convolution in probe.convolutions)
    done = checkpoint.restore(_Done(probe.mean.new_zeros(len(tasks), filters, dtype=torch.float64)))

    for number in numbers[len(done.features) :]:
        with torch.no_grad():
            pooled = torch.cat([probe(batch) for batch in images[number].split(BATCH_SIZE)])
        done.features[number] = pooled.double().cpu().numpy()
        checkpoint.offer(done)
    for a, b in pairs[len(done.heads) :]:
        done.heads.append(fit_head(done.features[a], done.features[b], penalty))
        checkpoint.offer(done)

    heads = torch.tensor(np.stack(done.heads)).to(probe.mean)
    size = batch_size(probe)
    batches = [(number, batch) for number in numbers for batch in images[number].split(size)]
    progress = Progress(label, len(batches), "batches", done.batches)
    for number, batch in batches[done.batches :]:
        rows = [row for row, pair in enumerate(pairs) if number in pair]
        done.sums[rows] += summed_information(probe, batch, heads[rows])
        done.batches += 1
        progress.advance()
        checkpoint.offer(done)
    checkpoint.save(done)
    sizes = np.array([[len(images[a]) + len(images[b])] for a, b in pairs])
    return np.asarray(done.sums.cpu().numpy() / sizes)


def summed_information(probe: Probe, images: Tensor, heads: Tensor) -> Tensor:
    """One forward pass serves all the heads; each needs only its own backward pass."""
    measures: dict[int, Callable[[Tensor], Tensor]] = {}
    outputs: dict[int, Tensor] = {}
    convolutions = probe.convolutions

    def record(index: int, given: Tensor, output: Tensor) -> Tensor:
        measures[index] = _squared_norms(convolutions[index], given.detach())
        outputs[index] = output.requires_grad_()
        return output

    with probe.intercepting(record):
        features = probe(images)
    layers = range(len(convolutions))
    sums = []
    for head in heads:
        logits = features @ head[:-1] + head[-1]
        deltas = torch.autograd.grad(logits.sum(), [outputs[i] for i in layers], retain_graph=True)
        norms = [measures[i](deltas[i].flatten(2)) for i in layers]
        z = logits.detach().double()
        sums.append((z.sigmoid() * (-z).sigmoid()) @ torch.cat(norms, dim=1).double())
    return torch.stack(sums)


def _squared_norms(convolution: nn.Conv2d, given: Tensor) -> Callable[[Tensor], Tensor]:
    """From output gradients δ to each filter's mean squared gradient, for each image.

    The gradient is Uδ for patches U. Its squared norm δᵀ(UᵀU)δ is cheaper on all but large maps.
    """
    assert not isinstance(convolution.padding, str)
    patches = F.unfold(
        given, convolution.kernel_size, padding=convolution.padding, stride=convolution.stride
    )
    _, weights, positions = patches.shape
    if positions > 2 * weights:
        return lambda delta: (delta @ patches.mT).square().mean(dim=2)
    gram = patches.mT @ patches / weights
    return lambda delta: (delta @ gram * delta).sum(dim=2)
