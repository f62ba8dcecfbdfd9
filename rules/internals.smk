# All that we take from Snakemake's `workflow` and rule objects, which it does not promise to keep.

from pathlib import Path

HOME = Path(str(workflow.current_basedir)).parent
IS_A_MODULE = not HOME.samefile(workflow.basedir)
IS_MAIN_PROCESS = workflow.is_main_process  # and not a job on a cluster
IS_A_DRY_RUN = workflow.output_settings.dryrun
IN_CONDA = any(way.name == "CONDA" for way in workflow.deployment_settings.deployment_method)
RULES_BEFORE = len(workflow.rules)  # which differs for each time that it is used as a module
CONFIG_FILES = workflow.config_settings.configfiles  # and the values of --config:
CONFIG_VALUES = workflow.config_settings.config
_PREFIXES = workflow.modifier.path_modifier


def runs_jobs_here():
    """Say whether jobs run here, and not on a cluster. It is known only once the run starts."""
    return workflow.local_exec


def go_on_after_a_failure():
    """Act as with --keep-going. It works only once the run starts."""
    workflow.scheduler.keepgoing = True


def lift_the_rate_limit():
    """Remove the limit on jobs a second, which leaves a timer behind for each job that ends.

    After some hundred jobs, those take a whole core. It works only once the run starts.
    """
    workflow.scheduler.job_rate_limiter = None


def cores_here():
    return workflow.resource_settings.cores or 1


def lock_files():
    return list(map(Path, getattr(workflow.persistence, "_lockfile", {}).values()))


def jobs_to_run():
    return [job for job in workflow.dag.needrun_jobs() if not job.is_norun]


def running_jobs():
    return set(workflow.scheduler.running)


def failed_jobs():
    return set(workflow.scheduler.failed)


def is_finished(job):
    return workflow.dag.finished(job)


def lineage(job):
    """Return the job with all that must run before it or after it."""
    dag = workflow.dag
    return [*dag.bfs(dag.dependencies, job), *dag.bfs(dag.depending, job)]


def ask_again_for_resources(job):
    job._resources = job._scheduler_resources = None


def start_with(step, function):
    """Have a function run a rule's jobs, unless they need another environment than this one.

    It gets their params, threads, resources and log, and what measures a process by its id.
    """
    from snakemake.benchmark import benchmarked

    in_a_shell = step.run_func

    def run(*given):
        _, _, params, _, threads, resources, log, _, conda, container, _, _, modules = given[:13]
        if conda or container or modules:
            return in_a_shell(*given)
        return function(params, threads, resources, log[0], lambda pid: benchmarked(pid, given[13]))

    step.run_func = run


def on_disk(path):
    """Return where a rule's file lies, since a module's `prefix` moves it."""
    return Path(_PREFIXES.modify(str(path)))


def our_rules():
    return list(workflow.rules)[RULES_BEFORE:]


def evaluated(item, wildcards):
    """Return a rule's input or param, which may be a function of the wildcards."""
    function = getattr(item, "_file", item)  # an input wraps it, and so does `unpack`
    function = getattr(function, "callable", None) or function
    return function(wildcards) if callable(function) else item


def outputs_of(step, wildcards):
    return step.expand_output(dict(wildcards.items()))[0]


def log_of(step, wildcards):
    return str(step.expand_log(dict(wildcards.items()))[0])


def extend_rule(step, input, params, benchmark):
    """Add to a rule that is already defined. `benchmark` makes that file's name from the log's."""
    step.set_input(input)
    step.set_params(**params)
    step.benchmark_modifier = step.log_modifier
    step.benchmark = benchmark(step.ruleinfo.log.paths[0])


def share_overrides(name, other):
    """Let --set-resources and --set-threads for one rule hold for another, which comes later."""
    settings = workflow.resource_settings
    for overrides in (settings._parsed_overwrite_resources, settings._parsed_overwrite_threads):
        if name in overrides:
            overrides.setdefault(other, overrides[name])
