"""What `forgetscope run` shows while the jobs run: one line of progress, and results above it."""

import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Never

from tqdm import tqdm

from forgetscope.config.sets import SAMPLED
from forgetscope.config.study import Cell
from forgetscope.core.paths import StudyFolder
from forgetscope.planning.cost.time_left import Job, seconds_left
from forgetscope.planning.plan import Plan

SECONDS_BETWEEN_LOOKS = 0.2
# Where there is no terminal, lines come this far apart, and later at a tenth of the time so far.
FIRST_LINE, SECONDS_BETWEEN_LINES = 10.0, 30
BAR = "{percentage:3.0f}% |{bar:12}| {desc}"
Result = tuple[Sequence[Job], Callable[[], str]]  # the jobs that it waits for, and its line


def results_of(plan: Plan, folder: StudyFolder, jobs: Sequence[Job]) -> list[Result]:
    """Return a result for each cell that these jobs train on the first set that compares it."""
    makers = {path: job for job in jobs for path in job.outputs}
    results: list[Result] = []
    for cell in (cell for cell in plan.study.cells if not cell.is_imported):
        for name in [name for name in SAMPLED if name in cell.sizes][:1]:
            paths = [folder.path(plan.record(b), **b) for b in plan.blocks([cell], [name])]
            if awaited := [makers[path] for path in paths if path in makers]:
                results.append((awaited, functools.partial(_line, folder, cell, paths)))
    return results


def _line(folder: StudyFolder, cell: Cell, records: Sequence[Path]) -> str:
    from forgetscope.report.terminal import finished  # whose imports need not delay the first job

    return finished(folder, cell, records)


class Display:
    def __init__(self, jobs: Sequence[Job], results: Sequence[Result], cores: int) -> None:
        self.jobs, self.results, self.cores = jobs, list(results), cores
        self._started, self._next_line = time.monotonic(), FIRST_LINE
        self._bar: tqdm[Never] | None = None

    @contextmanager
    def showing(self, look: Callable[[], None]) -> Iterator[None]:
        """Follow the jobs during the block. `look` notes in them which run, and which are done."""
        stop = threading.Event()

        def follow() -> None:
            last, is_over = time.monotonic(), False
            while not is_over:
                is_over = stop.wait(SECONDS_BETWEEN_LOOKS + len(self.jobs) / 10_000)
                look()
                passed, last = time.monotonic() - last, time.monotonic()
                self.update(passed)

        with ExitStack() as stack:
            if sys.stderr.isatty():
                bar = tqdm(total=1, bar_format=BAR, dynamic_ncols=True, leave=False)
                self._bar = stack.enter_context(bar)
                stack.enter_context(_printing_above_the_bar())
            (thread := threading.Thread(target=follow, daemon=True)).start()
            stack.callback(thread.join)
            stack.callback(stop.set)
            yield

    def update(self, passed: float) -> None:
        """Count these seconds for the running jobs, and show what is new."""
        running = [job for job in self.jobs if job.is_running]
        for job in running:
            job.seconds += passed
        self.cores = max(self.cores, len(running))  # on a cluster, only this tells
        for result in [r for r in self.results if all(job.is_done for job in r[0])]:
            self.results.remove(result)
            print(result[1](), flush=True)
        elapsed = time.monotonic() - self._started
        if self._bar is not None:
            share, status = self.status(elapsed)
            self._bar.n = max(self._bar.n, min(share, 0.99))
            self._bar.set_description_str(status)
        elif elapsed >= self._next_line:
            self._next_line = elapsed + max(SECONDS_BETWEEN_LINES, elapsed / 10)
            print(self.status(elapsed)[1], flush=True)

    def status(self, elapsed: float) -> tuple[float, str]:
        """Return the share of the time that has passed, and the line that says what goes on."""
        done, left = sum(job.is_done for job in self.jobs), seconds_left(self.jobs, self.cores)
        line = f"{done} of {len(self.jobs)} jobs in {tqdm.format_interval(elapsed)}"
        if left is not None:
            line += f", about {tqdm.format_interval(left)} left"
        if running := [job for job in self.jobs if job.is_running]:
            line += f". {max(running, key=lambda job: job.seconds).title}"
        return (0 if left is None else elapsed / (elapsed + left)), line


@contextmanager
def _printing_above_the_bar() -> Iterator[None]:
    """Pass standard output through this process, also that of the processes which it starts."""
    sys.stdout.flush()
    (reading, writing), real = os.pipe(), os.fdopen(os.dup(1), "w", 1, errors="backslashreplace")

    def relay() -> None:
        with os.fdopen(reading, errors="replace") as lines:
            for line in lines:
                if line.endswith("\0\n"):  # servers outlive the block, so the pipe stays open
                    return
                with tqdm.external_write_mode(sys.stderr):
                    real.write(line)

    (thread := threading.Thread(target=relay, daemon=True)).start()
    os.dup2(writing, 1)
    os.close(writing)
    try:
        yield
    finally:
        print("\0", flush=True)
        thread.join()
        os.dup2(real.fileno(), 1)
        real.close()
