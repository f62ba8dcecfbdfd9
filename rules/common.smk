# Resolves the config, and holds what the rules share.

import os
import re
import shutil
import sys
import time
from pathlib import Path

HOME = Path(str(workflow.current_basedir)).parent
sys.path.insert(0, str(HOME / "workflow_scripts"))

from forgetscope.checkpoints import remove_finished
from forgetscope.config.loading import load
from forgetscope.config.revisions import REVISIONS
from forgetscope.config.section import NAME_PATTERN
from forgetscope.config.study import PUBLISHED
from forgetscope.errors import PREFIX, plain_errors
from forgetscope.learners.native import c_compiler
from forgetscope.planning.gallery import Gallery
from forgetscope.planning.plan import Plan
from forgetscope.provenance import Provenance

STARTED = time.time()
CACHE = Path(".snakemake", "forgetscope")
ENVIRONMENT = str(HOME / "envs" / "environment.yaml")
# A variable for each time that a workflow uses this one as a module.
FROZEN_PLAN = f"FORGETSCOPE_PLAN_{len(workflow.rules)}"
PATHS = workflow.modifier.path_modifier


def on_disk(path):
    """A module's `prefix` moves the files that rules name."""
    return Path(PATHS.modify(path))


with plain_errors():
    if workflow.is_main_process or FROZEN_PLAN not in os.environ:
        # When this workflow is a module, ./config.yaml belongs to the one that uses it.
        CONFIG = load(config, Path("config.yaml") if HOME.samefile(workflow.basedir) else None)
        PLAN = None if CONFIG.figures_only or CONFIG.study == PUBLISHED else Plan.of(CONFIG, CACHE)
        if PLAN:
            os.environ[FROZEN_PLAN] = str(PLAN.freeze(CACHE))
    else:  # a job on a cluster, where the config may have been edited since
        PLAN = Plan.thaw(Path(os.environ[FROZEN_PLAN]))
        CONFIG = PLAN.config
    OUT = f"results/{CONFIG.study}"
    Provenance.read(on_disk(f"{OUT}/study.json"))  # refuses the results of a newer version
    GALLERY = Gallery.of_study(PLAN.study) if PLAN else Gallery.of_tables(on_disk(OUT))


wildcard_constraints:
    dataset=NAME_PATTERN,
    setting=NAME_PATTERN,
    algorithm=NAME_PATTERN,
    set="[a-z_]+",
    size=r"\d+|all",
    seed=r"\d+",
    part=r"\d+",
    variant="(-exact|-variational)?",


def before_the_first_job():
    # Not a job itself: training would have to wait for its output without rerunning when it does,
    # and Snakemake overlooks changed params below an `ancient` file that is being remade.
    from forgetscope.planning.checks import check_study

    if not PLAN:
        return
    with plain_errors():
        check_study(PLAN, CACHE)
    methods = {cell.recipe.learner.method for cell in PLAN.study.cells}
    if methods & {"si", "vcl", "coreset_vcl"} and not shutil.which(c_compiler()[0]):
        logger.warning("There is no C compiler: training will give the same results, more slowly.")


def after_the_last_job(succeeded):
    from forgetscope.report.terminal import failure, summary  # planning needs no scipy

    folder = Path(OUT)
    if succeeded:
        remove_finished(folder)
    said = (
        summary(folder, STARTED, [*GALLERY.stems, *REQUESTED])
        if succeeded
        else failure(folder, STARTED)
    )
    print(said, file=sys.stderr)
