"""Train one cell with one seed on one block of sequences."""

from pathlib import Path

import torch

from forgetscope.checkpoints import Checkpoint
from forgetscope.config.study import Recipe
from forgetscope.data.dataset import Dataset
from forgetscope.script import run
from forgetscope.tables import read_table
from forgetscope.training.block import part_of, train_block
from forgetscope.training.records import Block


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
    drawn = [tuple(sequence.split()) for sequence in read_table(orders)["sequence"].unique()]
    sequences = part_of(drawn, block_size, block.part)
    train_block(block, recipe, Dataset.load(images), sequences, device, checkpoint).write(errors)


run(main)
