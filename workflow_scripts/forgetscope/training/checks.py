"""Mistakes in a config that only the data can reveal."""

from typing import Any

from pydantic import BaseModel

from forgetscope.config.learners import CoresetVCLSettings
from forgetscope.config.schema import SetName
from forgetscope.config.study import Recipe
from forgetscope.data.dataset import Dataset
from forgetscope.errors import UserError
from forgetscope.sequences.sets import DRAWS

CNN_SMALLEST_SIDE = 10


class Demands(BaseModel):
    """What a study asks of one dataset."""

    draws: dict[SetName, dict[str, Any]]
    recipes: dict[str, Recipe]  # by the key of their cell


def check(name: str, dataset: Dataset, demands: Demands) -> None:
    for set_name, arguments in demands.draws.items():
        try:
            DRAWS[set_name](dataset.classes, **arguments)
        except UserError as error:
            raise UserError(f"{error} (Dataset '{name}'.)") from None
    for key, recipe in demands.recipes.items():
        _check_recipe(key, recipe, dataset)


def _check_recipe(key: str, recipe: Recipe, dataset: Dataset) -> None:
    _, height, width = dataset.image_shape
    if recipe.network.kind == "cnn" and min(height, width) < CNN_SMALLEST_SIDE:
        raise UserError(
            f"{key}.network: the CNN needs images of at least {CNN_SMALLEST_SIDE} pixels a side, "
            f"but these are {width}×{height}. Use kind: mlp."
        )
    if isinstance(recipe.learner, CoresetVCLSettings):
        sizes = sorted(map(dataset.train.size_of, dataset.classes))
        smallest = sum(min(size, recipe.train_per_class or size) for size in sizes[:2])
        if recipe.learner.coreset_size >= smallest:
            raise UserError(
                f"{key}.coreset_size: {recipe.learner.coreset_size} would leave nothing to train "
                f"on, since the smallest task has {smallest} images. Set it below that."
            )
