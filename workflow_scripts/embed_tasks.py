"""Embed every unit task of a dataset, and keep the probe's features of some images."""

from pathlib import Path

import numpy as np
import torch

from forgetscope.config.schema import Estimator, ExactFit, VariationalFit
from forgetscope.core.errors import UserError
from forgetscope.data.dataset import Dataset
from forgetscope.properties.space import FEATURES_PER_CLASS
from forgetscope.runtime.checkpoints import Checkpoint
from forgetscope.runtime.script import run
from forgetscope.task2vec import exact, variational
from forgetscope.task2vec.probe import Probe
from forgetscope.tasks.pool import Pool


@run
def main(
    dataset: str,
    images: Path,
    probe: Path,
    embeddings: Path,
    priors: Path,
    estimator: Estimator,
    fit: dict[str, float],
    beta: float,
    samples_per_class: int,
    device: torch.device,
    checkpoint: Checkpoint,
    features: Path,
) -> None:
    data = Dataset.load(images).capped(samples_per_class)
    network = Probe.load(probe, device)
    given = network, data.train, Pool.of(data).tasks
    label = f"{estimator} embeddings of {dataset}"
    if estimator == "exact":
        result = exact.embed(*given, ExactFit.model_validate(fit), beta, label, checkpoint)
    else:
        result = variational.embed(
            *given, VariationalFit.model_validate(fit), beta, label, checkpoint
        )
    if not np.isfinite(result).all():
        raise UserError(
            f"the {label} are not finite. Check embedding.beta and the probe's settings."
        )
    np.save(embeddings, result.tasks)
    np.save(priors, result.priors)
    sample = data.train.capped(FEATURES_PER_CLASS)
    np.savez(features, features=network.features(sample.images), labels=sample.labels)
