"""Mistakes in a config that only the data can reveal. They are found before the first job."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from forgetscope.config.learners import CoresetVCLSettings
from forgetscope.config.study import Recipe
from forgetscope.data.dataset import Dataset
from forgetscope.data.sources import read_source
from forgetscope.errors import UserError
from forgetscope.plan import Plan
from forgetscope.sequences.sets import DRAWS

CNN_SMALLEST_SIDE = 10


class Outline(BaseModel):
    """All that the checks need to know of a dataset."""

    classes: dict[int, str]
    train_sizes: list[int]
    image_shape: tuple[int, ...]

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        sizes = list(map(dataset.train.size_of, dataset.classes))
        return cls(classes=dataset.classes, train_sizes=sizes, image_shape=dataset.image_shape)


def check_study(plan: Plan, cache: Path) -> None:
    for name, fingerprint in plan.fingerprints.items():
        check(plan, name, _outline(plan, name, cache / f"{fingerprint}.json"))


def check(plan: Plan, name: str, outline: Outline) -> None:
    for set_name, arguments in plan.draws(name).items():
        try:
            DRAWS[set_name](outline.classes, **arguments)
        except UserError as error:
            raise UserError(f"{error} (Dataset '{name}'.)") from None
    for cell in plan.study.cells:
        if cell.dataset == name:
            key = f"studies.{plan.study.name}.settings.{cell.setting}.algorithms.{cell.algorithm}"
            _check_recipe(key, cell.recipe, outline)


def _outline(plan: Plan, name: str, cached: Path) -> Outline:
    with suppress(OSError, ValueError):
        return Outline.model_validate_json(cached.read_bytes())
    print(f"Looking at the dataset '{name}', to check the config against it", flush=True)
    outline = Outline.of(read_source(**plan.location(name)))
    cached.parent.mkdir(parents=True, exist_ok=True)
    cached.write_text(outline.model_dump_json(), encoding="utf-8")
    return outline


def _check_recipe(key: str, recipe: Recipe, outline: Outline) -> None:
    _, height, width = outline.image_shape
    if recipe.network.kind == "cnn" and min(height, width) < CNN_SMALLEST_SIDE:
        raise UserError(
            f"{key}.network: the CNN needs images of at least {CNN_SMALLEST_SIDE} pixels a side, "
            f"but these are {width}×{height}. Use kind: mlp."
        )
    if isinstance(recipe.learner, CoresetVCLSettings):
        sizes = sorted(outline.train_sizes)[:2]
        smallest = sum(min(size, recipe.train_per_class or size) for size in sizes)
        if recipe.learner.coreset_size >= smallest:
            raise UserError(
                f"{key}.coreset_size: {recipe.learner.coreset_size} would leave nothing to train "
                f"on, since the smallest task has {smallest} images. Set it below that."
            )
