# Resolves the config into a plan.

import atexit
import gc
import os
import sys
import time

sys.path.insert(0, str(HOME / "workflow_scripts"))

from forgetscope.commands.run import LAUNCH
from forgetscope.config.choice import refuse_repeated_options
from forgetscope.config.loading import load
from forgetscope.config.revisions import REVISIONS, revisions_of
from forgetscope.config.yaml_files import read_yaml
from forgetscope.core.errors import PREFIX, plain_errors
from forgetscope.core.paths import CACHE, PUBLISHED, StudyFolder
from forgetscope.planning.figures import StudyFigures
from forgetscope.planning.plan import Plan
from forgetscope.runtime.fork_server import CAN_FORK, server_for
from forgetscope.runtime.locks import RUN_ID, release_dead_runs
from forgetscope.runtime.provenance import Provenance, StudyRecord
from forgetscope.upgrade import upgrade

atexit.register(gc.freeze)  # a last sweep for garbage takes a fifth of a dry run

LAUNCH.muting.close()
STARTED = time.time()
os.environ[RUN_ID] = str(os.getpid())
FORKS_JOBS = CAN_FORK and IS_MAIN_PROCESS and not (IN_CONDA or IS_A_MODULE or IS_A_DRY_RUN)
if FORKS_JOBS:
    server_for()  # so that it imports while we plan
FROZEN_PLAN = f"FORGETSCOPE_PLAN_{RULES_BEFORE}"


def load_as_typed():
    """Return the config. Snakemake's reading turns 010 into 8, but JSON and templates need it."""
    refuse_repeated_options(sys.argv)
    layers = [None if path.suffix == ".json" else read_yaml(path) for path in CONFIG_FILES]
    if any(layer is None or "__use_yte__" in layer for layer in layers):
        return load(config, Path("config.yaml"))
    return load(CONFIG_VALUES, Path("config.yaml"), layers)


def with_outlines(plan):
    """Return the plan with its datasets' sizes, by which cheap runs are gathered into few jobs."""
    found = {}
    for name in plan.study.datasets:
        source = plan.importing(name)
        found[name] = source.known_outline(CACHE)
        if not found[name] and not IS_A_DRY_RUN:
            found[name] = source.outline_at_hand(name, CACHE)
    return plan.model_copy(update={"outlines": {n: data for n, data in found.items() if data}})


with plain_errors():
    if LAUNCH.is_ours:
        release_dead_runs()
    if IS_MAIN_PROCESS or FROZEN_PLAN not in os.environ:
        # When this workflow is a module, ./config.yaml belongs to the one that uses it.
        CONFIG = load(config) if IS_A_MODULE else load_as_typed()
        ON_DISK = StudyFolder(on_disk(StudyFolder.named(CONFIG.study).root))
        StudyRecord.read(ON_DISK.path("record"))  # refuses the results of a newer version
        PLAN = None if CONFIG.figures_only or CONFIG.study == PUBLISHED else Plan.of(CONFIG, CACHE)
        if PLAN:
            upgrade(ON_DISK, PLAN)
            PLAN.check_backbones(ON_DISK)
            # A module's rules may be picked by name, so it has none beyond the documented ones.
            PLAN = PLAN if IS_A_MODULE else with_outlines(PLAN)
            os.environ[FROZEN_PLAN] = str(PLAN.freeze(CACHE))
            PLAN.fits  # drawn here, so that a mistake in their orders gets a plain message
    else:  # a job on a cluster, where the config may have been edited since
        PLAN = Plan.thaw(Path(os.environ[FROZEN_PLAN]))
        CONFIG = PLAN.config
    FOLDER = StudyFolder.named(CONFIG.study)
    ON_DISK = StudyFolder(on_disk(FOLDER.root))
    STUDY = PLAN and PLAN.study
    IS_PUBLISHED = CONFIG.study == PUBLISHED
    FIGURES = (
        StudyFigures.of_study(STUDY) if PLAN else StudyFigures.of_tables(ON_DISK, IS_PUBLISHED)
    )
    DATASET_NAMES = list(STUDY.datasets) if PLAN else []
