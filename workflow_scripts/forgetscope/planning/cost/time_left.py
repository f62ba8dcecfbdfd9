"""How long a run has to go, from the pace of its jobs so far."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from forgetscope.core.progress import seconds_left_in

LIGHT_SECONDS = 0.5  # for a kind of job that computes little, until one has been timed
OVERDUE = 1.3  # times its seconds so far, for a job that has outlasted its like
TELLING = 0.01  # of all the work: less, such as the embeddings, says nothing of the other kinds


@dataclass(eq=False)
class Job:
    """This is one of the workflow's jobs, as far as it has got."""

    title: str
    kind: Hashable  # of the jobs that go at one pace
    work: float  # in proportion to its time, among the costly jobs. A light one has 0
    log: Path | None = None
    outputs: Sequence[Path] = ()
    threads: int = 1
    is_running: bool = False
    is_done: bool = False
    seconds: float = 0  # so far

    def whole_time(self) -> float | None:
        """Return the seconds that it took, or that it expects to by its own log."""
        if self.is_done:
            return self.seconds
        left = seconds_left_in(self.log) if self.log and self.seconds > 1 else None
        return None if left is None else self.seconds + left


def seconds_left(jobs: Sequence[Job], cores: int) -> float | None:
    """Return None while there are costly jobs, and too few of them have shown their pace."""
    times = {job: job.whole_time() for job in jobs if job.is_done or job.is_running}
    known = {job: time for job, time in times.items() if time is not None}

    def pace(alike: Iterable[Job]) -> float | None:
        timed = list(alike)
        work = sum(job.work or 1 for job in timed)
        return sum(known[job] * job.threads for job in timed) / work if work else None

    kinds = defaultdict(list)
    for job in known:
        kinds[job.kind].append(job)
    paces = {kind: pace(alike) for kind, alike in kinds.items()}
    is_telling = sum(job.work for job in known) >= TELLING * sum(job.work for job in jobs)
    usual = pace(job for job in known if job.work) if is_telling else None
    longest, total = 0.0, 0.0
    for job in (job for job in jobs if not job.is_done):
        if (its := paces.get(job.kind, usual if job.work else LIGHT_SECONDS)) is None:
            return None
        expected = max(its * (job.work or 1) / job.threads, OVERDUE * job.seconds)
        left = known.get(job, expected) - job.seconds
        longest, total = max(longest, left), total + left * job.threads
    return max(longest, total / cores)
