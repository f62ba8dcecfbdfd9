"""Embedding the tasks of a dataset, or every two of its classes, and keeping some features."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from forgetscope.config.schema import ExactFit, VariationalFit
from forgetscope.core.errors import UserError
from forgetscope.core.progress import log
from forgetscope.data.dataset import Dataset, Split
from forgetscope.properties.task2vec import exact, variational
from forgetscope.properties.task2vec.chance import near_chance
from forgetscope.properties.task2vec.distance import Embeddings
from forgetscope.properties.task2vec.features import (
    FEATURES_PER_CLASS,
    Features,
    per_class,
    uses_small_probe,
)
from forgetscope.properties.task2vec.probe import Probe
from forgetscope.properties.task2vec.small_probe import SmallProbe
from forgetscope.runtime.checkpoints import Checkpoint
from forgetscope.tasks.pool import Pool


def embed_dataset(
    name: str,
    dataset: Dataset,
    resnet: Probe | None,
    settings: Mapping[str, Any],
    checkpoint: Checkpoint,
) -> tuple[Embeddings, Features]:
    """Return its embeddings and features. Only a dataset of images has a `resnet`."""
    estimator, fit, beta = settings["estimator"], settings["fit"], settings["beta"]
    data = dataset.capped(samples_per_class := settings["samples_per_class"])
    pool, label = Pool.of(data), f"{estimator} embeddings of {name}"

    def as_vectors(split: Split) -> Split:
        given = resnet.features(split.images) if resnet else np.asarray(split.images)
        return Split(given, split.labels)

    in_a_task, kept = per_class(pool, samples_per_class), per_class(pool, FEATURES_PER_CLASS)
    if uses_small_probe(data.outline()):
        vectors = as_vectors(data.train)
        small, penalty = SmallProbe(vectors), ExactFit.model_validate(fit).head_penalty
        result = small.embed(vectors.capped(in_a_task), pool, penalty, label, checkpoint)
        accuracy = small.accuracy(as_vectors(data.test.capped(samples_per_class)))
        plain = vectors.capped(kept)
    else:
        assert resnet
        given = resnet, data.train.capped(in_a_task), pool.tasks
        if estimator == "exact":
            result = exact.embed(*given, ExactFit.model_validate(fit), beta, label, checkpoint)
        else:
            steps = VariationalFit.model_validate(fit)
            result = variational.embed(*given, steps, beta, label, checkpoint)
        plain, accuracy = as_vectors(data.train.capped(kept)), np.nan
    if not np.isfinite(result).all():
        raise UserError(
            f"the {label} are not finite. Check embedding.beta and the probe's settings."
        )
    if warning := near_chance(name, accuracy, len(data.classes)):
        log.warning(f"Warning: {warning}")
    sample = data.train.capped(kept)
    transformed = {t.name: as_vectors(t.examples(sample)) for t in pool.tasks if t.is_transformed}
    return result, Features(plain, transformed, accuracy)
