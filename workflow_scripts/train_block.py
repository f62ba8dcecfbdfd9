"""Train one cell with one seed on one block of sequences."""

from pathlib import Path

from forgetscope.config.schema import Device
from forgetscope.config.study import Recipe
from forgetscope.data.dataset import Dataset
from forgetscope.devices import use_device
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
    size: int,
    block_size: int,
    device: Device,
) -> None:
    drawn = [tuple(sequence.split()) for sequence in read_table(orders)["sequence"]]
    sequences = part_of(drawn, size, block_size, block.part)
    train_block(block, recipe, Dataset.load(images), sequences, use_device(device)).write(errors)


run(main)
