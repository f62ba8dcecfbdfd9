"""How many threads a job gets, if too few others can run beside it to keep the cores busy."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

Job = TypeVar("Job", bound=Hashable)

# By the cautious formula of `demands`. A shorter job gains little, so its numbers never vary.
FEWEST_SECONDS = 100


def threads_for(
    seconds: Mapping[Job, float],
    kind: Callable[[Job], Hashable],
    lineage: Callable[[Job], Iterable[Job]],
    cores: int,
) -> dict[Job, int]:
    """Return the jobs that get several threads: their share of the work that can run with them.

    `lineage` gives the jobs that must run before or after one. Those of one `kind` never must.
    """

    def share(job: Job, rivals: float) -> int:
        return math.ceil(cores * seconds[job] / (seconds[job] + rivals) - 0.5)

    totals: Counter[Hashable] = Counter()
    for job, each in seconds.items():
        totals[kind(job)] += math.ceil(each)
    threads = {}
    for job, each in seconds.items():
        if each >= FEWEST_SECONDS and share(job, totals[kind(job)] - each) > 1:
            rivals = seconds.keys() - {job, *lineage(job)}
            threads[job] = share(job, sum(seconds[rival] for rival in rivals))
    return {job: count for job, count in threads.items() if count > 1}
