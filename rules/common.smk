# Resolves the config, and holds what the rules share.

import re
import shutil
import sys
import time
from pathlib import Path

HOME = Path(str(workflow.current_basedir)).parent
sys.path.insert(0, str(HOME / "workflow_scripts"))

from forgetscope.checks import check_study
from forgetscope.config.loading import load
from forgetscope.config.revisions import REVISIONS
from forgetscope.config.section import NAME_PATTERN
from forgetscope.errors import PREFIX, UserError
from forgetscope.native import c_compiler
from forgetscope.plan import Plan, canonical

STARTED = time.time()

try:
    # When this workflow is a module, ./config.yaml belongs to the one that uses it.
    CONFIG, STUDY = load(config, Path("config.yaml") if HOME.samefile(workflow.basedir) else None)
    PLAN = Plan(CONFIG, STUDY)
except UserError as error:
    sys.exit(f"{PREFIX}{error}")

OUT = f"results/{STUDY.name}"
ENVIRONMENT = str(HOME / "envs" / "environment.yaml")
GPUS = int(CONFIG.device != "cpu")

# How every script is run. Snakemake's `script` would rerun on a mere checkout or reinstall.
RUN = "printf '%s\\n' {params.files:q} {params.settings:q} | {params.script:q} 2> {log:q}"


wildcard_constraints:
    dataset=NAME_PATTERN,
    setting=NAME_PATTERN,
    algorithm=NAME_PATTERN,
    set="[a-z]+",
    seed=r"\d+",
    part=r"\d+",
    variant="(-exact|-variational)?",


def job(script, stage, settings=lambda wildcards: {}, context=lambda wildcards: {}):
    """The params for RUN. The script's arguments are the named files, `settings` and `context`.

    A change of `settings` or of the stage's revision reruns the job. A change of `context` does
    not, nor does a new interpreter: Snakemake ignores params whose function takes the files.
    """

    def files(wildcards, input, output):
        return canonical(dict([*input.items(), *output.items()]) | context(wildcards))

    def command(wildcards, output):
        in_conda = any(m.name == "CONDA" for m in workflow.deployment_settings.deployment_method)
        return ["python" if in_conda else sys.executable, str(HOME / "workflow_scripts" / script)]

    return {
        "script": command,
        "files": files,
        "settings": lambda wildcards: canonical(settings(wildcards)),
        "revision": REVISIONS[stage],
    }


def on_device(wildcards):
    return {"device": CONFIG.device}


def each_dataset(name, datasets=PLAN.used_datasets):
    return [f"{OUT}/{dataset}/{name}" for dataset in datasets]


def embeddings_for_extremes(wildcards):
    """Only this set depends on the probe, so a new probe retrains no other."""
    names = ["embeddings", "priors"] if wildcards.set == "extremes" else []
    return {name: f"{OUT}/{wildcards.dataset}/{name}.npy" for name in names}


def formats(stem, extensions=("pdf", "png", "csv")):
    return {extension: f"{OUT}/figures/{stem}.{extension}" for extension in extensions}


def figure_files(figure):
    return [path for stem in PLAN.figures[figure] for path in formats(stem).values()]


def before_the_first_job():
    # Not a job itself: training would have to wait for its output without rerunning when it does,
    # and Snakemake overlooks changed params below an `ancient` file that is being remade.
    try:
        check_study(PLAN, cache=Path(".snakemake", "forgetscope"))
    except UserError as error:
        sys.exit(f"{PREFIX}{error}")
    has_si = any(cell.recipe.learner.method == "si" for cell in STUDY.cells)
    if has_si and not CONFIG.figures_only and not shutil.which(c_compiler()[0]):
        logger.warning("There is no C compiler: SI will give the same results, more slowly.")


def say(report):
    from forgetscope import reporting  # not at the top: planning needs no scipy

    print(getattr(reporting, report)(Path(OUT), STARTED), file=sys.stderr)
