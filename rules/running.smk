# What happens as a run starts and ends. A module's handlers are skipped, and so is all of this.

from contextlib import ExitStack

from forgetscope.core.checksums import verify_all
from forgetscope.planning.threads import threads_for
from forgetscope.runtime import locks
from forgetscope.runtime.fork_server import Job

DURING_THE_RUN = ExitStack()


def before_the_first_job():
    # Not a job itself: training would have to wait for its output without rerunning when it does,
    # and Snakemake overlooks changed params below an `ancient` file that is being remade.
    from forgetscope.commands.preflight import preflight

    jobs = jobs_to_run()
    if runs_jobs_here():  # a cluster's queue may need the limit, and its jobs outlive this process
        lift_the_rate_limit()
        locks.sign(lock_files())
        share_out_the_cores(jobs)
    if LAUNCH.is_brief:
        show_progress(jobs)
    if FORKS_JOBS:
        fork_jobs(jobs)
    with plain_errors(), ExitStack() as unless_all_is_well:
        unless_all_is_well.push(DURING_THE_RUN)
        verify_all(ON_DISK.root)  # now, since Snakemake removes a job's results before it starts
        if PLAN:
            may_train = any(uses_pytorch(job.rule) for job in jobs)
            preflight(PLAN, CACHE, runs_jobs_here(), may_train=may_train)
        unless_all_is_well.pop_all()
    if PLAN and PLAN.commanded:  # one failed run must not hold up hours of others
        go_on_after_a_failure()


def after_the_last_job(succeeded):
    from forgetscope.report.terminal import failure, summary  # planning needs no scipy

    DURING_THE_RUN.close()
    if succeeded:
        said = summary(ON_DISK, STARTED, STUDY, FIGURES.sources(ON_DISK))
    else:
        said = failure(ON_DISK, [Path(log) for job in failed_jobs() for log in job.log])
    LAUNCH.has_answered = bool(said)
    if said or not LAUNCH.is_brief:
        said = said or f"\nThe jobs' logs are in {on_disk(LOGS)}."
        print(said, file=sys.stdout if succeeded and LAUNCH.is_brief else sys.stderr)


def is_costly(job):
    return "core_seconds" in job.rule.resources


def uses_pytorch(step):
    return {"core_seconds", "gpu"} <= set(step.resources.keys())


def share_out_the_cores(jobs):
    seconds = {job: job.resources.core_seconds for job in jobs if is_costly(job)}
    for job, count in threads_for(seconds, lambda job: job.name, lineage, cores_here()).items():
        THREADS[job.name, *job.wildcards] = count
        ask_again_for_resources(job)


def fork_jobs(jobs):
    """Have the jobs that run here forked, by servers that begin their imports at once."""

    def fork(step, params, threads, resources, log, measured):
        script = Path(params.scripts, f"{script_of(step)}.py")
        temporary = dict.fromkeys(("TMPDIR", "TMP", "TEMPDIR", "TEMP"), resources.tmpdir)
        place = Path.cwd(), os.environ | temporary
        job = Job(script, params.request, Path(log), *place, may_outlive_us=not LAUNCH.is_ours)
        server_for(uses_pytorch(step), threads).run(job, measured)

    for step in filter(script_of, our_rules()):
        start_with(step, functools.partial(fork, step))
    for step, threads in {(job.rule, job.threads) for job in jobs if job.is_local}:
        if script_of(step):
            server_for(uses_pytorch(step), threads)


def show_progress(jobs):
    from forgetscope.commands.display import Display, results_of
    from forgetscope.planning.cost import time_left

    def described(job):
        of_a_command = script_of(job.rule) in ("run_command", "run_fit")
        work = job.resources.get("core_seconds", int(of_a_command))
        if script_of(job.rule) == "widen_grid":  # which mostly finds nothing to do
            work = 0
        cell = [job.wildcards.get(key) for key in ("setting", "algorithm") if work]
        log, outputs = next(map(Path, job.log), None), list(map(Path, job.output))
        kind = script_of(job.rule), *cell
        return time_left.Job(job.message or job.name, kind, work, log, outputs, job.threads)

    def look():
        running = running_jobs()
        for job, ours in shown.items():
            ours.is_running, ours.is_done = job in running, is_finished(job)

    shown = {job: described(job) for job in jobs}
    results = results_of(PLAN, ON_DISK, list(shown.values())) if PLAN else []
    display = Display(list(shown.values()), results, cores_here() if runs_jobs_here() else 1)
    DURING_THE_RUN.enter_context(display.showing(look))
    atexit.register(DURING_THE_RUN.close)  # after Ctrl-C, no handler is called
