"""From recipes and sequences to their runs. This is the first module that needs PyTorch."""

from collections.abc import Iterator, Sequence

import torch

from forgetscope.config.schema import Device
from forgetscope.config.sets import SETS
from forgetscope.config.study import Recipe
from forgetscope.core.seeding import run_seed
from forgetscope.data.dataset import Dataset
from forgetscope.models.architecture import Shape, work_of
from forgetscope.models.table import Table
from forgetscope.runtime.checkpoints import NO_CHECKPOINT, Checkpoint
from forgetscope.runtime.devices import job_device
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.scenarios import placed
from forgetscope.tasks.streams import streamed
from forgetscope.tasks.task import Order, written
from forgetscope.training.ahead import Ahead
from forgetscope.training.backends.building import build_learner
from forgetscope.training.backends.method_backend import MethodBackend
from forgetscope.training.class_tasks import ClassTasks
from forgetscope.training.engine import train_sequences
from forgetscope.training.records import Block
from forgetscope.training.runs import Run
from forgetscope.training.text_tasks import TextTasks


def streams_of(
    block: Block, recipe: Recipe, sequences: Sequence[Order], device: torch.device
) -> list[Stream]:
    """Return the random numbers of each sequence's run."""
    seeds = (run_seed(recipe.seeding, written(sequence), block.seed) for sequence in sequences)
    return [Stream((seed,), device) for seed in seeds]


def as_learned(sequence: Order, recipe: Recipe, table: Table, replicate: int) -> Order:
    """Return the tasks with their output units, and the examples that each brings in this run."""
    seed = run_seed(recipe.seeding, written(sequence), replicate)
    order = placed(sequence, recipe.scenario)
    return streamed(order, table.class_sizes, recipe.long_tail, recipe.blurry, seed)


def device_for(recipe: Recipe, image_shape: Shape, choice: Device) -> torch.device:
    return job_device(choice, work_of(recipe, image_shape))


def source_of(
    recipe: Recipe,
    data: Dataset,
    device: torch.device,
    sequences: Sequence[Order] = (),
    tallies: bool = False,
) -> ClassTasks | TextTasks:
    """Return what gives these sequences' training data, and takes their tests."""
    ahead = Ahead(sequences if recipe.evaluate.future else (), Pool.of(data).watched)
    if recipe.generates:
        return TextTasks(data, recipe, device, ahead)
    return ClassTasks(data, device, scenario=recipe.scenario, ahead=ahead, tallies=tallies)


def train_runs(
    block: Block,
    recipes: Sequence[Recipe],
    data: Dataset,
    sequences: Sequence[Order],
    choice: Device,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Iterator[list[Run]]:
    """Yield each recipe's runs as soon as they are trained. They differ in settings alone."""
    first = recipes[0]
    device = device_for(first, data.image_shape, choice)
    learners = [build_learner(r, data.image_shape, Stream((block.seed,), device)) for r in recipes]
    tasks = source_of(first, data, device, sequences, tallies=block.set != "tuning")
    streams = streams_of(block, first, sequences, device)
    orders = [as_learned(sequence, first, tasks.training, block.seed) for sequence in sequences]
    every = None if SETS[block.set].validation else first.evaluate.every
    pairs, names = list(zip(recipes, learners, strict=True)), list(map(written, sequences))
    for group in [pairs] if isinstance(learners[0], MethodBackend) else ([p] for p in pairs):
        tried, together = zip(*group, strict=True)
        part = checkpoint.of_a_part([block, tried, names])
        yield from train_sequences(together, orders, tasks, block.name, part, streams, every)
        part.discard()
