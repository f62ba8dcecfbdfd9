"""The cost of the probe and of the embeddings."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from forgetscope.config.schema import EmbeddingSettings, Estimator, ProbeSettings
from forgetscope.cost.timing import extrapolated, seconds
from forgetscope.data.dataset import Dataset
from forgetscope.task2vec import exact, variational
from forgetscope.task2vec.probe import FEATURES, Probe
from forgetscope.task2vec.probe_training import train_probe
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
    probe = Probe(image_size).to(device).eval().requires_grad_(False)
    data, tasks = dataset.capped(settings.samples_per_class).train, Pool.of(dataset).tasks
    batch = probe.framed(data.images[: exact.batch_size(probe)])
    tasks_an_image = math.ceil(2 * len(tasks) / len(dataset.classes))
    probe(batch)  # the first call also builds the small maps' matrices
    batches = len(data.labels) / len(batch)
    features = batches * seconds(lambda: probe(batch))
    if estimator == "exact":
        heads = torch.ones(tasks_an_image, FEATURES + 1, device=device)
        backward = extrapolated(
            lambda n: exact.summed_information(probe, batch, heads[:n]), len(heads)
        )
        return features + batches * backward

    def embed(steps: int) -> object:
        fit = settings.variational.model_copy(update={"steps": steps, "head_steps": 1})
        return variational.embed(probe, data.capped(32), tasks[:1], fit, settings.beta, "")

    embed(1)
    return tasks_an_image * features + len(tasks) * extrapolated(embed, settings.variational.steps)
