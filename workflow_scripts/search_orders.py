"""Train the orders that one cell's model thinks extreme, and fit it again, within a budget."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import torch

from forgetscope.analysis.hardness import run_table
from forgetscope.analysis.models import Sources, kinship_in, runs_by_order
from forgetscope.analysis.order_model import OrderModel
from forgetscope.analysis.order_search import search as searched
from forgetscope.analysis.slices import measures_of
from forgetscope.analysis.tuning import chosen, validation_errors
from forgetscope.config.algorithms import Grid
from forgetscope.config.schema import DesignSettings
from forgetscope.config.study import Cell, Recipe
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.data.dataset import Dataset
from forgetscope.runtime.checkpoints import Checkpoint
from forgetscope.runtime.script import run
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import Order
from forgetscope.training.block import train_block
from forgetscope.training.records import Block, read_record


@run
def main(
    folder: StudyFolder,
    runs: list[Path],
    images: Path,
    search: Path,
    cell: Cell,
    sources: Sources,
    recipe: Recipe,
    grid: Grid,
    settings: DesignSettings,
    device: torch.device,
    checkpoint: Checkpoint,
    trials: Sequence[Path] = (),
) -> None:
    dataset, pool = Dataset.load(images), Pool.read(folder, cell.dataset)
    for names, errors in validation_errors(trials).items():
        recipe = recipe.varied(grid)[chosen(errors, *names)]

    def train(orders: list[Order], seed: int) -> list[float]:
        block = Block(**cell.names, dataset=cell.dataset, set="designed", seed=seed, part=0)
        record = train_block(block, recipe, dataset, orders, device)
        return [fmean(error or 0 for error in own.errors[-1]) for own in record.sequences]

    known = runs_by_order(measures_of(run_table(map(read_record, runs)), {}), cell, pool)
    kinship = kinship_in(folder, cell.dataset) if sources.kinship else None
    fit, label = partial(OrderModel, kinship=kinship), f"{cell.setting}/{cell.algorithm}"
    write_table(searched(known, fit, train, pool, settings, label, checkpoint), search)
