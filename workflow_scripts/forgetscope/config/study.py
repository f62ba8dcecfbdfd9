"""A study with every default and override resolved: all that the rules need to plan it."""

import math
import re
from collections.abc import Iterable
from typing import Any, TypeVar, get_args

from pydantic import create_model

from forgetscope.config.learners import METHODS, LearnerSettings, NetworkSettings
from forgetscope.config.schema import (
    DatasetEntry,
    EmbeddingSettings,
    Overrides,
    ProbeSettings,
    SequenceSettings,
    SetName,
    SettingEntry,
    StudyEntry,
)
from forgetscope.config.section import Section, parse
from forgetscope.errors import UserError, suggest

SETS: tuple[SetName, ...] = get_args(SetName)
EXTREMES = ("high", "low", "standard")
CNN_BLOCK_SIZE = 10
RESULT_FOLDERS = {"benchmarks", "figures", "logs", "provenance", "published", "runs"}
RESULT_FILE = re.compile(r".*\.(csv|html|json|md|pt|yaml)")

T = TypeVar("T")


class Recipe(Section):
    """Everything but the seed that decides how a sequence is learned."""

    network: NetworkSettings
    learner: LearnerSettings
    train_per_class: int | None = None


class Cell(Section):
    setting: str
    algorithm: str
    dataset: str
    recipe: Recipe
    seeds: int
    sizes: dict[SetName, int]
    block_size: int | None = None

    def per_block(self, set_name: SetName) -> int:
        size = self.sizes[set_name]
        return min(self.block_size or size, size)

    def blocks(self, set_name: SetName) -> int:
        return math.ceil(self.sizes[set_name] / self.per_block(set_name))


class Study(Section):
    name: str
    datasets: dict[str, DatasetEntry]
    probe: ProbeSettings
    embedding: EmbeddingSettings
    cells: list[Cell]

    def set_sizes(self, dataset: str) -> dict[SetName, int]:
        """The sets to draw for a dataset: of each, as much as its cells use."""
        cells = [cell for cell in self.cells if cell.dataset == dataset]
        sizes = {name: max((cell.sizes.get(name, 0) for cell in cells), default=0) for name in SETS}
        return {name: size for name, size in sizes.items() if size}


def natural_key(name: str) -> list[int | str]:
    """Sorts 'mnist-20' before 'mnist-256', and '2' before '10'."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def resolve(name: str, entry: StudyEntry) -> Study:
    """Nothing in the result depends on the order of keys, or reordering them would rerun jobs."""
    where = f"studies.{name}"
    _refuse_collisions(entry.datasets, f"{where}.datasets")
    _refuse_collisions(entry.settings, f"{where}.settings", reserved=False)
    datasets = {
        key: _with_sequences(entry.datasets[key], entry.sequences)
        for key in sorted(entry.datasets, key=natural_key)
    }
    cells = []
    for key, setting in entry.settings.items():
        at = f"{where}.settings.{key}"
        if setting.dataset not in datasets:
            fix = suggest(setting.dataset, datasets)
            raise UserError(f"{at}.dataset: the study has no dataset '{setting.dataset}'. {fix}")
        _refuse_collisions(setting.algorithms, f"{at}.algorithms", reserved=False)
        for algorithm in setting.algorithms:
            cell_at = f"{at}.algorithms.{algorithm}"
            cells.append(_cell(entry, datasets[setting.dataset], key, algorithm, cell_at))
    cells.sort(key=_display_order)
    return Study(
        name=name, datasets=datasets, probe=entry.probe, embedding=entry.embedding, cells=cells
    )


def _display_order(cell: Cell) -> tuple[Any, ...]:
    method = list(METHODS).index(cell.recipe.learner.method)
    return natural_key(cell.dataset), natural_key(cell.setting), method, natural_key(cell.algorithm)


def _refuse_collisions(names: Iterable[str], where: str, reserved: bool = True) -> None:
    seen: dict[str, str] = {}
    for name in names:
        folded = name.lower()
        if reserved and (folded in RESULT_FOLDERS or RESULT_FILE.fullmatch(folded)):
            raise UserError(f"{where}.{name}: the results use this name already. Choose another.")
        if (twin := seen.setdefault(folded, name)) != name:
            raise UserError(
                f"{where}.{name}: on some disks this is the same folder as '{twin}'. Rename one."
            )


def _with_sequences(dataset: DatasetEntry, shared: SequenceSettings) -> DatasetEntry:
    own = dataset.sequences.model_dump(exclude_unset=True)
    return dataset.model_copy(update={"sequences": shared.model_copy(update=own)})


def _first(*choices: T | None) -> T | None:
    return next((choice for choice in choices if choice is not None), None)


def _cell(study: StudyEntry, dataset: DatasetEntry, key: str, algorithm: str, where: str) -> Cell:
    setting = study.settings[key]
    given = setting.algorithms[algorithm]
    method = str(given.get("method") or algorithm)
    if method not in METHODS:
        fix = suggest(method, METHODS)
        if "method" in given:
            raise UserError(f"{where}.method: there is no method '{method}'. {fix}")
        raise UserError(f"{where}: this is no method's name, and it has no `method` key. {fix}")
    own = parse(create_model(method, __base__=(Overrides, METHODS[method])), given, where)
    assert isinstance(own, Overrides)

    network = own.network or setting.network or NetworkSettings()
    if network.kind == "cnn" and method != "si":
        raise UserError(
            f"{where}.network: {method} needs a fully connected network. "
            "Give this algorithm its own, such as network: {hidden: [256, 256]}."
        )
    sizes = _sizes(dataset.sequences, setting, own)
    if not sizes:
        raise UserError(f"{where}: every set of sequences is empty. Raise sequences.random.")
    default_block = CNN_BLOCK_SIZE if network.kind == "cnn" else None
    recipe = {
        "network": {"kind": network.kind, "hidden": network.dense_layers},
        "learner": own.model_dump(exclude=set(Overrides.model_fields)),
        "train_per_class": own.train_per_class
        or setting.train_per_class
        or dataset.train_per_class,
    }
    return Cell(
        setting=key,
        algorithm=algorithm,
        dataset=setting.dataset,
        recipe=Recipe.model_validate(recipe),
        seeds=own.seeds or setting.seeds or study.seeds,
        sizes=sizes,
        block_size=own.block_size or setting.block_size or study.block_size or default_block,
    )


def _sizes(drawn: SequenceSettings, setting: SettingEntry, own: Overrides) -> dict[SetName, int]:
    def asked(name: SetName, default: int) -> int:
        return _first(getattr(own.sequences, name), getattr(setting.sequences, name), default) or 0

    orders = math.factorial(len(drawn.task_set) or drawn.length)
    sizes: dict[SetName, int] = {
        "random": asked("random", drawn.random),
        "permuted": min(asked("permuted", drawn.permuted), orders),
        "extremes": asked("extremes", drawn.extremes) * len(EXTREMES),
        "custom": min(asked("custom", len(drawn.custom)), len(drawn.custom)),
    }
    return {name: size for name, size in sizes.items() if size}
