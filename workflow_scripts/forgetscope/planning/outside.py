"""What planning must know of other programs' cells, and only their files can say."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from forgetscope.config.methods import ImportedRuns, UsersCommand
from forgetscope.config.outside import Dialect
from forgetscope.config.study import Cell, Study, natural_key
from forgetscope.core.errors import UserError, at_key
from forgetscope.core.paths import typed_path
from forgetscope.core.storage import digest
from forgetscope.data.files import ARCHIVES
from forgetscope.outside.choosing import matching, scenario_of, sort_out, used
from forgetscope.outside.driving import contents_of
from forgetscope.outside.finding import runs_in
from forgetscope.outside.logged import LoggedRun
from forgetscope.outside.naming import Namer
from forgetscope.tasks.task import is_unknown


def key_of(study: Study, cell: Cell) -> str:
    return f"studies.{study.name}.settings.{cell.setting}.algorithms.{cell.algorithm}"


def with_their_files(study: Study, cache: Path | None) -> Study:
    cells, read = [], functools.cache(runs_in)  # cells often share a folder
    for cell in study.cells:
        with at_key(key_of(study, cell)):
            cells.append(_looked_at(cell, read, cache))
    return study.model_copy(update={"cells": [_among(cells, cell, study) for cell in cells]})


def _looked_at(cell: Cell, read: Callable[..., list[LoggedRun]], cache: Path | None) -> Cell:
    entry, scenario = cell.recipe.learner, cell.recipe.scenario
    if isinstance(entry, UsersCommand):
        entry = entry.model_copy(update={"contents": contents_of(entry, cache)})
    elif isinstance(entry, ImportedRuns):
        found = read(tuple(entry.runs))
        scenario = scenario_of(matching(found, entry), scenario if entry.has_scenario else None)
        runs = sort_out(found, entry, scenario, Namer())
        orders = {tuple(own.tasks) for own in used(runs) if not is_unknown(own.tasks[0])}
        # Of what was read, so that a log may grow by other lines and rerun nothing.
        entry = entry.model_copy(update={"contents": digest(runs), "orders": len(orders)})
    else:
        return cell
    recipe = cell.recipe.model_copy(update={"learner": entry, "scenario": scenario})
    return cell.model_copy(update={"recipe": recipe})


def _among(cells: list[Cell], cell: Cell, study: Study) -> Cell:
    if not (imported := [own for own in cells if own.is_imported and own.setting == cell.setting]):
        return cell
    for other in (own for own in imported if own.recipe.scenario != cell.recipe.scenario):
        raise UserError(
            f"studies.{study.name}.settings.{cell.setting}.scenario: the runs of {other.algorithm} "
            f"are of the scenario `{other.recipe.scenario}`, and {cell.algorithm} would have "
            f"`{cell.recipe.scenario}`. Say which the setting has."
        )
    if not cell.is_ours or any(own.is_described for own in imported):
        return cell
    sizes = {name: size for name, size in cell.sizes.items() if name != "imported"}
    if not set(sizes) - {"solo"}:
        raise UserError(
            f"{key_of(study, cell)}: it has no sequences, since the imported runs do not record "
            "theirs. Give those a class_order, or raise sequences.random."
        )
    return cell.model_copy(update={"sizes": sizes})


def numbering_warnings(study: Study, dataset: str, classes: dict[int, str]) -> Iterator[str]:
    """Of a dataset whose classes are numbered by their names, in another order than `sorted`."""
    names, source = list(classes.values()), study.datasets[dataset].source or ""
    is_by_name = names == sorted(names, key=lambda name: natural_key(name.casefold()))
    is_of_folders = typed_path(source).is_dir() or source.endswith(ARCHIVES)
    for cell in study.cells if is_by_name and is_of_folders and names != sorted(names) else ():
        entry = cell.recipe.learner
        if isinstance(entry, Dialect) and cell.dataset == dataset and entry.numbering == "ours":
            ours, theirs = next(p for p in zip(names, sorted(names), strict=True) if p[0] != p[1])
            yield (
                f"{key_of(study, cell)}: we number the class '{ours}' before '{theirs}', and "
                "torchvision's ImageFolder does the reverse. If your program uses that, add "
                "numbering: sorted."
            )
