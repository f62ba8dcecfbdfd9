# All that we take from Snakemake's `workflow` object, which it does not promise to keep.
# tests/workflow/test_internals.py names each use.

from pathlib import Path

HOME = Path(str(workflow.current_basedir)).parent
IS_A_MODULE = not HOME.samefile(workflow.basedir)
IS_MAIN_PROCESS = workflow.is_main_process  # and not a job on a cluster
IN_CONDA = any(way.name == "CONDA" for way in workflow.deployment_settings.deployment_method)
RULES_BEFORE = len(workflow.rules)  # which differs for each time that it is used as a module
CONFIG_FILES = workflow.config_settings.configfiles  # and the values of --config:
CONFIG_VALUES = workflow.config_settings.config
_PREFIXES = workflow.modifier.path_modifier


def runs_jobs_here():
    """And not on a cluster. It is known only once the run starts."""
    return workflow.local_exec


def go_on_after_a_failure():
    """As with --keep-going. It works only once the run starts."""
    workflow.scheduler.keepgoing = True


def lift_the_rate_limit():
    """For each job that ends, it leaves one more timer that wakes the scheduler every second.

    After some hundred jobs, those take a whole core. It works only once the run starts.
    """
    workflow.scheduler.job_rate_limiter = None


def on_disk(path):
    """A module's `prefix` moves the files that rules name."""
    return Path(_PREFIXES.modify(str(path)))
