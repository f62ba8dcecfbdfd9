"""Mistakes that only the data or the user's code can reveal, found before the first job."""

from contextlib import suppress
from pathlib import Path

from forgetscope.analysis.design import check_design
from forgetscope.config.learners import CoresetVCLSettings
from forgetscope.config.properties import OwnProperty
from forgetscope.config.study import Recipe
from forgetscope.data.dataset import Outline
from forgetscope.data.tasks import Pool
from forgetscope.errors import UserError, at_key
from forgetscope.planning.plan import Plan
from forgetscope.plugins import member_of
from forgetscope.progress import log
from forgetscope.sequences.own_files import read_embeddings, read_scores
from forgetscope.sequences.scores import kind_of
from forgetscope.sequences.sets import DRAWS
from forgetscope.storage import digest, write_text

CNN_SMALLEST_SIDE = 10


def check_study(plan: Plan, cache: Path) -> None:
    for name in plan.study.datasets:
        check(plan, name, _outline(plan, name, cache))


def check(plan: Plan, name: str, outline: Outline) -> None:
    pool = Pool.of(outline)
    try:
        for set_name, arguments in plan.draws(name).items():
            DRAWS[set_name](pool, **arguments)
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


def _outline(plan: Plan, name: str, cache: Path) -> Outline:
    cached = cache / f"outline-{digest([plan.reading(name), plan.revisions['data']])}.json"
    with suppress(OSError, ValueError):
        return Outline.model_validate_json(cached.read_bytes())
    print(f"Looking at the dataset '{name}', to check the config against it", flush=True)
    log.disabled = True  # the job that reads it gives the warnings
    outline = plan.read(name).outline()
    write_text(cached, outline.model_dump_json())
    return outline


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
    if recipe.has_own_code:
        import torch

        from forgetscope.learners.registry import build_learner
        from forgetscope.streams import Stream

        with at_key(key):
            build_learner(recipe, outline.image_shape, Stream((0,), torch.device("cpu")))
    if isinstance(recipe.learner, CoresetVCLSettings):
        smallest = sum(outline.sizes_under(recipe.train_per_class)[:2])
        if recipe.learner.coreset_size >= smallest:
            raise UserError(
                f"{key}.coreset_size: {recipe.learner.coreset_size} would leave nothing to train "
                f"on, since the smallest task has {smallest} images. Set it below that."
            )
