"""One training job, from a dataset and a set of sequences to its record."""

from collections.abc import Sequence

import torch

from forgetscope.checkpoints import NO_CHECKPOINT, Checkpoint
from forgetscope.config.study import Recipe
from forgetscope.data.dataset import Dataset
from forgetscope.devices import device_name
from forgetscope.errors import UserError
from forgetscope.learners.registry import build_learner
from forgetscope.provenance import versions
from forgetscope.sequences.sets import Order
from forgetscope.streams import Stream
from forgetscope.training.engine import DivergedError, train_sequences
from forgetscope.training.feed import Feed
from forgetscope.training.records import Block, Record, Run


def part_of(drawn: Sequence[Order], block_size: int, part: int) -> list[Order]:
    """One block of a set."""
    # Sorting keeps sequences that begin alike in one block, where they share their fits.
    return sorted(drawn)[part * block_size : (part + 1) * block_size]


def train_block(
    block: Block,
    recipe: Recipe,
    dataset: Dataset,
    sequences: Sequence[Order],
    device: torch.device,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Record:
    learner = build_learner(recipe, dataset.image_shape, Stream((block.seed,), device))
    feed = Feed(dataset.capped(recipe.train_per_class), device)
    try:
        matrices = train_sequences(learner, sequences, feed, block.name, checkpoint)
    except DivergedError as error:
        raise UserError(
            f"{block.name}: {error}. Lower learning_rate or strength in "
            f"settings.{block.setting}.algorithms.{block.algorithm}."
        ) from None
    return Record(
        **block.model_dump(),
        settings=recipe.model_dump(),
        versions=versions(),
        device=device_name(device),
        sequences=[
            Run(tasks=list(sequence), errors=matrix)
            for sequence, matrix in zip(sequences, matrices, strict=True)
        ],
    )
