"""Choose among a cell's candidates, after adding values to its grid until the choice is inside."""

from pathlib import Path

from forgetscope.config.algorithms import Grid
from forgetscope.config.schema import Device
from forgetscope.config.study import Recipe
from forgetscope.core.paths import StudyFolder
from forgetscope.data.dataset import Dataset
from forgetscope.runtime.checkpoints import Checkpoint
from forgetscope.runtime.script import run
from forgetscope.training.block import Trainer, orders_in, part_of
from forgetscope.training.candidates import stored_choice, trial_table
from forgetscope.training.grids import Tuned, mean_errors
from forgetscope.training.records import Block


@run
def main(
    folder: StudyFolder,
    images: Path,
    orders: Path,
    widened: Path,
    blocks: list[Block],
    recipe: Recipe,
    grid: Grid,
    block_size: int | None,
    limit: int,
    device: Device,
    checkpoint: Checkpoint,
) -> None:
    trainer = Trainer(folder, dataset := Dataset.load(images), device, checkpoint)
    drawn = orders_in(orders, dataset)

    def errors_of(part: Grid) -> list[float | None]:
        return mean_errors(
            trial_table(trainer, block, recipe.varied(part), part_of(drawn, block_size, block.part))
            for block in blocks
        )

    def choose() -> None:
        tried = Tuned(listed=grid, grid=grid, errors=errors_of(grid))
        if limit and tried.open_ends:
            from forgetscope.training import widening  # it imports PyTorch

            name = f"{blocks[0].setting}/{blocks[0].algorithm}"
            tried = widening.widened(tried, recipe, dataset.image_shape, limit, errors_of, name)
        tried.write(widened)

    stored_choice(trainer, recipe, grid, limit, blocks, drawn).fill(choose, widened=widened)
