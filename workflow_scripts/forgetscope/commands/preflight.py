"""What the workflow checks before its first job."""

import functools
from pathlib import Path

from forgetscope.config.methods import UsersCommand
from forgetscope.config.networks import PretrainedNetwork
from forgetscope.config.study import Recipe
from forgetscope.core.errors import at_key
from forgetscope.data.backbones.names import at_commit, latest_revision
from forgetscope.data.dataset import Outline
from forgetscope.external.driving import check_program
from forgetscope.planning.checks import check, check_designers, check_names
from forgetscope.planning.external import check_numbering
from forgetscope.planning.imports import quietly
from forgetscope.planning.plan import Plan
from forgetscope.planning.size import check_memory


def preflight(plan: Plan, cache: Path, trains_here: bool, may_train: bool = True) -> None:
    """Raise for a mistake that only the data, or a user's code, can show."""
    outlines = {name: plan.importing(name).outline(name, cache) for name in plan.study.datasets}
    for name, outline in outlines.items():
        check(plan, name, outline)
        if trains_here:
            check_memory(plan, name, outline)
        check_numbering(plan.study, name, outline.classes)
    check_names(plan)
    check_designers(plan, outlines)
    read = functools.cache(quietly()(lambda name: plan.importing(name).read()))
    for cell in plan.study.cells:
        if trains_here and isinstance(entry := cell.recipe.learner, UsersCommand):
            with at_key(plan.key_of(cell)):
                check_program(entry)
        if may_train and _may_not_build(cell.recipe):
            with at_key(plan.key_of(cell)):
                for recipe in cell.candidates:
                    _build(_from_the_hub(recipe), outlines[cell.dataset])
                if any(metric.name != "exact_match" for metric in cell.recipe.metrics.values()):
                    from forgetscope.training.text_tasks import check_metrics

                    check_metrics(cell.recipe, read(cell.dataset))


def _may_not_build(recipe: Recipe) -> bool:
    is_unsure = recipe.method.mlp_only and bool(recipe.training.stated())
    return is_unsure or recipe.has_own_code or recipe.network.kind == "pretrained"


def _from_the_hub(recipe: Recipe) -> Recipe:
    """Have the model loaded by name, which fetches any file that the jobs' cached copy lacks."""
    network = recipe.network
    if not isinstance(network, PretrainedNetwork) or not latest_revision(network.pretrained):
        return recipe
    named = {"pretrained": at_commit(network.pretrained, network.contents), "contents": ""}
    return recipe.model_copy(update={"network": network.model_copy(update=named)})


def _build(recipe: Recipe, outline: Outline) -> None:
    import torch  # only where building can fail, since it takes seconds

    from forgetscope.models.trunks import pretrained_of
    from forgetscope.runtime.streams import Stream
    from forgetscope.training.backends.building import build_learner

    stream = Stream((0,), torch.device("cpu"))
    learner = build_learner(recipe, shape := outline.image_shape, stream)
    if isinstance(recipe.network, PretrainedNetwork):
        # This downloads it here, since compute nodes often cannot.
        frozen = pretrained_of(recipe.network, recipe.training, stream, shape, recipe.generates)
        frozen.computed(torch.zeros(1, *shape))
        (getattr(learner, "first", None) or learner).start()
