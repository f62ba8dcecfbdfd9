"""Mistakes that only the data can reveal."""

from forgetscope.analysis.design import check_design
from forgetscope.config.properties import OwnProperty
from forgetscope.config.study import Recipe
from forgetscope.core.errors import UserError, at_key
from forgetscope.data.dataset import Outline
from forgetscope.networks.architecture import CNN_SMALLEST_SIDE
from forgetscope.planning.plan import Plan
from forgetscope.properties.own_files import read_embeddings, read_scores
from forgetscope.properties.scores import kind_of
from forgetscope.runtime.plugins import member_of
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.sets import draw


def check(plan: Plan, name: str, outline: Outline) -> None:
    pool = Pool.of(outline)
    try:
        for set_name, size in plan.study.set_sizes(name).items():
            draw(set_name, pool, **plan.draw(name, set_name, size))
        if plan.study.design and name in plan.used_datasets:
            check_design(pool, **plan.design(name))
        for key, own in plan.study.properties[name].items():
            with at_key(f"properties.{key}"):
                _check_property(key, own, pool)
    except UserError as error:
        raise UserError(f"{error} (Dataset '{name}'.)") from None
    for cell in plan.study.cells:
        if cell.dataset == name:
            _check_recipe(plan.key_of(cell), cell.recipe, outline)
            if cell.properties and outline.sizes_under(cell.recipe.train_per_class)[0] < 2:
                raise UserError(
                    f"{plan.key_of(cell)}: validation needs a train_per_class of 2 or more."
                )


def _check_property(name: str, own: OwnProperty | None, pool: Pool) -> None:
    if own and own.measure:
        read_embeddings(own, pool)
    elif own and own.source.path.suffix == ".py":
        kind_of(member_of(own.source, own.source.name or name))
    elif own:
        read_scores(own.source.path, name, pool)


def _check_recipe(key: str, recipe: Recipe, outline: Outline) -> None:
    _, height, width = outline.image_shape
    if recipe.network.kind == "cnn" and min(height, width) < CNN_SMALLEST_SIDE:
        raise UserError(
            f"{key}.network: the CNN needs images of at least {CNN_SMALLEST_SIDE} pixels a side, "
            f"but these are {width}×{height}. Use kind: mlp."
        )
    if setting := recipe.method.holds_back:
        held = getattr(recipe.learner, setting)
        if held >= (smallest := sum(outline.sizes_under(recipe.train_per_class)[:2])):
            raise UserError(
                f"{key}.{setting}: {held} would leave nothing to train on, since the smallest "
                f"task has {smallest} images. Set it below that."
            )
