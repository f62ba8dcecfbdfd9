"""Mistakes in a config that only the data can reveal. They are found before the first job."""

from contextlib import suppress
from pathlib import Path

from forgetscope.config.learners import CoresetVCLSettings
from forgetscope.config.study import Recipe
from forgetscope.data.dataset import Outline
from forgetscope.data.sources import read_source
from forgetscope.errors import UserError
from forgetscope.planning.plan import Plan
from forgetscope.sequences.sets import DRAWS
from forgetscope.storage import write_text

CNN_SMALLEST_SIDE = 10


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
    outline = read_source(**plan.location(name)).outline()
    write_text(cached, outline.model_dump_json())
    return outline


def _check_recipe(key: str, recipe: Recipe, outline: Outline) -> None:
    _, height, width = outline.image_shape
    if recipe.network.kind == "cnn" and min(height, width) < CNN_SMALLEST_SIDE:
        raise UserError(
            f"{key}.network: the CNN needs images of at least {CNN_SMALLEST_SIDE} pixels a side, "
            f"but these are {width}×{height}. Use kind: mlp."
        )
    if isinstance(recipe.learner, CoresetVCLSettings):
        smallest = sum(outline.sizes_under(recipe.train_per_class)[:2])
        if recipe.learner.coreset_size >= smallest:
            raise UserError(
                f"{key}.coreset_size: {recipe.learner.coreset_size} would leave nothing to train "
                f"on, since the smallest task has {smallest} images. Set it below that."
            )
