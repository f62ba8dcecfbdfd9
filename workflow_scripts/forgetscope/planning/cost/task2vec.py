"""The cost of the probe and of the embeddings."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from forgetscope.config.schema import EmbeddingSettings, Estimator, ProbeSettings
from forgetscope.core.seeding import numpy_stream
from forgetscope.data.dataset import Dataset, Split
from forgetscope.planning.cost.timing import extrapolated, seconds
from forgetscope.properties.task2vec import exact, variational
from forgetscope.properties.task2vec.features import per_class, uses_small_probe
from forgetscope.properties.task2vec.probe import FEATURES, Probe
from forgetscope.properties.task2vec.probe_training import train_probe
from forgetscope.properties.task2vec.small_probe import SmallProbe
from forgetscope.tasks.pool import Pool


def probe_seconds(
    datasets: Sequence[Dataset], settings: ProbeSettings, device: torch.device
) -> float:
    first = datasets[0]
    per_class = max(1, settings.batch_size // len(first.classes))
    one_batch = replace(first.capped(per_class), test=first.test.capped(1))
    images = settings.epochs * sum(len(dataset.train.labels) for dataset in datasets)

    def train(steps: int) -> object:
        return train_probe([one_batch], settings.model_copy(update={"epochs": steps}), device)

    train(1)  # the first call also imports the optimiser
    return extrapolated(train, max(1, images // len(one_batch.train.labels)))


def embedding_seconds(
    dataset: Dataset,
    estimator: Estimator,
    settings: EmbeddingSettings,
    image_size: int,
    device: torch.device,
) -> float:
    pool, data = Pool.of(dataset), dataset.capped(settings.samples_per_class).train
    batches = features = 0.0
    if not pool.cut:
        data = data.capped(per_class(pool, settings.samples_per_class))
    if dataset.kind == "images":
        probe = Probe(image_size).to(device).eval().requires_grad_(False)
        batch = probe.framed(data.images[: exact.batch_size(probe)])
        probe(batch)  # the first call also builds the small maps' matrices
        batches = len(data.labels) / len(batch)
        features = batches * seconds(lambda: probe(batch))
    if uses_small_probe(dataset.outline()):
        return features + _small_probe_seconds(data, pool, settings)
    tasks = pool.tasks
    tasks_an_image = math.ceil(sum(len(task.classes) for task in tasks) / len(dataset.classes))
    features *= tasks_an_image + 1 if tasks[0].is_transformed else 1
    if estimator == "exact":
        passes = sum(k * k if (k := len(task.classes)) > 2 else 2 for task in tasks)
        head = torch.ones(FEATURES + 1, device=device)
        backward = extrapolated(
            lambda n: exact.summed_information(probe, batch, [head] * n),
            math.ceil(passes / len(dataset.classes)),
        )
        return features + batches * backward

    def embed(steps: int) -> object:
        fit = settings.variational.model_copy(update={"steps": steps, "head_steps": 1})
        return variational.embed(probe, data.capped(32), tasks[:1], fit, settings.beta, "")

    embed(1)
    return tasks_an_image * features + len(tasks) * extrapolated(embed, settings.variational.steps)


def _small_probe_seconds(data: Split, pool: Pool, settings: EmbeddingSettings) -> float:
    """Time the small probe, with random vectors in place of the ResNet's features of images."""
    vectors = np.asarray(data.images) if len(data.images.shape) == 2 else None
    if vectors is None:
        vectors = numpy_stream("estimate").random((len(data.labels), FEATURES), np.float32)
    given, started = Split(vectors, data.labels), time.perf_counter()
    probe, penalty = SmallProbe(given), settings.exact.head_penalty
    training = time.perf_counter() - started
    tasks = pool.embedded
    return training + extrapolated(
        lambda n: probe.fisher(given, tasks[:n], penalty, ""), len(tasks)
    )
