"""`forgetscope check`: tries a config and its plug-ins on a few images."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial

from forgetscope.config.methods import UsersCommand
from forgetscope.config.study import Cell
from forgetscope.core.errors import UserError
from forgetscope.core.paths import StudyFolder, has_data
from forgetscope.external.driving import Drive, check_program
from forgetscope.external.importing import found_table, read_cell
from forgetscope.planning.checks import check_names
from forgetscope.planning.plan import Plan
from forgetscope.report.external import found_in_words
from forgetscope.report.labels import counted
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.sets import draw


def check_all(plan: Plan) -> Iterator[str]:
    """Yield a line for each thing that works, and raise at the end with all that does not."""
    faults = []
    for subject, key, trial in _trials(plan):
        try:
            yield f"ok      {subject}: {trial()}"
        except UserError as error:
            faults.append(f"{key}: {error}")
            yield f"FAILED  {subject}"
    if faults:
        raise UserError("\n".join(faults))
    yield f"The study '{plan.study.name}' is ready to run."


def _trials(plan: Plan) -> Iterator[tuple[str, str, Callable[[], str]]]:
    """Yield each trial after its subject, and the key in the config that a fault would lie at."""
    if plan.study.datasets or plan.probe_weights:  # logs alone need no PyTorch
        from forgetscope.commands.data_trials import trials_on_data

        yield from trials_on_data(plan, _try_outside)
    check_names(plan)
    for cell in (cell for cell in plan.study.cells if not has_data(cell.dataset)):
        pool = plan.pool(cell.dataset) if cell.dataset in plan.study.without_data else None
        trial = partial(_try_outside, plan, cell, pool)
        yield f"{cell.setting}/{cell.algorithm}", plan.key_of(cell), trial


def _try_outside(plan: Plan, cell: Cell, pool: Pool | None) -> str:
    """Describe another program's cell. No trainer is started, since a run may take hours."""
    entry, between = cell.recipe.learner, "\n" + " " * 8
    if not isinstance(entry, UsersCommand):
        return between.join(found_in_words(found_table(read_cell(cell, pool))))
    assert pool
    check_program(entry)
    runs = counted(len(plan.blocks([cell])), "run")
    if cell.is_stepwise:
        fits = {f.key: f for block in plan.blocks([cell]) for f in plan.fits.of_run(**block)}
        out = StudyFolder.named(plan.study.name).path("fits") / "…" / "out"
        command = shlex.join(next(f for f in fits.values() if f.tasks).arguments(None, out))
        return f"{runs} in {counted(len(fits), 'fit')}, not tried. One is:{between}{command}"
    name, size = next(iter(cell.sizes.items()))
    first, *_ = draw(name, pool, **plan.draw(cell.dataset, name, size))
    home = StudyFolder.named(plan.study.name).path("output", **cell.names, set=name)
    command = shlex.join(Drive(entry, first, pool, 0, home).arguments)
    return f"{runs}, not tried. The first is:{between}{command}"
