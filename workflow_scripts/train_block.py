"""Train one cell with one seed on one block of sequences."""

from pathlib import Path

import torch

from forgetscope.config.study import Recipe
from forgetscope.core.tables import read_table
from forgetscope.data.dataset import Dataset
from forgetscope.runtime.checkpoints import Checkpoint
from forgetscope.runtime.script import run
from forgetscope.tasks.pool import Pool
from forgetscope.training.block import part_of, train_block
from forgetscope.training.records import Block


@run
def main(
    images: Path,
    orders: Path,
    errors: Path,
    block: Block,
    recipe: Recipe,
    block_size: int | None,
    device: torch.device,
    checkpoint: Checkpoint,
) -> None:
    dataset = Dataset.load(images)
    drawn = list(map(Pool.of(dataset).order, read_table(orders)["sequence"].unique()))
    sequences = part_of(drawn, block_size, block.part)
    train_block(block, recipe, dataset, sequences, device, checkpoint).write(errors)
