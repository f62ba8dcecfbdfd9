"""The runs of a block of sequences: from the store, or else trained and put there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from forgetscope.config.metrics import Scale
from forgetscope.config.schema import Device
from forgetscope.config.sets import SETS
from forgetscope.config.study import Recipe
from forgetscope.core.paths import StudyFolder
from forgetscope.core.progress import routine
from forgetscope.core.tables import read_table
from forgetscope.data.dataset import Dataset
from forgetscope.runtime.checkpoints import NO_CHECKPOINT, Checkpoint
from forgetscope.runtime.provenance import MadeWith, joined
from forgetscope.runtime.watching import current
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import Order, written
from forgetscope.training.frozen_features import FrozenFeatures
from forgetscope.training.records import Block, Record
from forgetscope.training.runs import Run, summed_counts, summed_folds
from forgetscope.training.store import StoredRuns


def part_of(drawn: Sequence[Order], block_size: int | None, part: int) -> list[Order]:
    """Return one block of a set."""
    block_size = block_size or len(drawn)
    # Sorting keeps sequences that begin alike in one block, where they share their fits.
    return sorted(drawn)[part * block_size : (part + 1) * block_size]


def orders_in(orders: Path, dataset: Dataset) -> list[Order]:
    """Return the sequences of a set, as they were drawn."""
    return list(map(Pool.of(dataset).order, read_table(orders)["sequence"].unique()))


def data_for(set_name: str, recipe: Recipe, dataset: Dataset) -> Dataset:
    """Return the examples on which a recipe trains and tests this set."""
    capped = dataset.capped(recipe.train_per_class)
    return capped.for_validation() if SETS[set_name].validation else capped


@dataclass(frozen=True)
class Trainer:
    """This gives runs on one dataset. It imports PyTorch only if the store lacks some."""

    folder: StudyFolder
    dataset: Dataset
    device: Device
    checkpoint: Checkpoint = NO_CHECKPOINT

    @cached_property
    def data(self) -> str:
        return self.dataset.digest()

    def stored(self, recipe: Recipe, set_name: str) -> StoredRuns:
        return StoredRuns.of(self.folder, recipe, self.data, SETS[set_name].validation)

    def record(self, block: Block, recipe: Recipe, sequences: Sequence[Order]) -> Record:
        """Return what errors.json holds of these sequences."""
        [found] = self.runs(block, [recipe], sequences)
        runs, metrics = [run for run, _ in found], recipe.metrics
        is_bounded = Scale.of_metrics(metrics.values()).unit
        return Record(
            **dict(block),
            **dict(joined(made for _, made in found)),
            settings=recipe.model_dump(),
            sequences=[run.recorded(1.0 if is_bounded else None) for run in runs],
            metrics=metrics,
            classes=summed_counts(runs),
            by_fold={} if SETS[block.set].validation else summed_folds(runs),
        )

    def runs(
        self, block: Block, recipes: Sequence[Recipe], sequences: Sequence[Order]
    ) -> list[list[tuple[Run, MadeWith]]]:
        """Return each recipe's run of each sequence. The recipes may differ in settings alone."""
        names = list(map(written, sequences))
        stores = [self.stored(recipe, block.set) for recipe in recipes]
        found = [store.find(block.seed, names) for store in stores]
        if known := sum(map(len, found)):
            wanted = len(recipes) * len(set(names))
            routine.info(f"{block.name}: {known} of {wanted} runs are in the store")
        lacking = defaultdict(list)  # recipes that lack the same sequences are trained together
        for number, runs in enumerate(found):
            if new := tuple(order for order in sequences if written(order) not in runs):
                lacking[new].append(number)
        for new, numbers in lacking.items():
            from forgetscope.training.fitting import device_for, train_runs

            if frozen := FrozenFeatures.of(recipes[0]):
                device = device_for(recipes[0], self.dataset.image_shape, self.device)
                frozen.recall(frozen.stored(self.folder, self.data), self.dataset, device)
            data = data_for(block.set, recipes[0], self.dataset)
            together = [recipes[number] for number in numbers]
            trained = train_runs(block, together, data, new, self.device, self.checkpoint)
            for number, fresh in zip(numbers, trained, strict=True):
                stores[number].add(block.seed, fresh, made := MadeWith(), current().notes())
                found[number] |= {" ".join(run.tasks): (run, made) for run in fresh}
            self.checkpoint.discard()
        return [[runs[name] for name in names] for runs in found]
