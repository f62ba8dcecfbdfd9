"""Progress as whole lines, which stay readable when parallel jobs share a terminal."""

import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tqdm import tqdm

log = logging.getLogger("forgetscope")
routine = log.getChild("routine")  # for lines that every job has, and that a display leaves out
BRIEF = "FORGETSCOPE_BRIEF"  # the variable that tells a job that there is one
LEFT = re.compile(r", ([\d:]+) to go\n")

SECONDS_BEFORE_THE_FIRST, SECONDS_BETWEEN_LINES = 5, 20


@contextmanager
def speaking() -> Iterator[None]:
    """Print the log during a long call from Python, unless the caller has set it up."""
    handler, level = logging.StreamHandler(sys.stdout), log.level
    if not log.handlers:
        log.addHandler(handler)
        log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def seconds_left_in(path: Path) -> float | None:
    """Return the time left by the last line of progress in a job's log, unless that has passed."""
    with suppress(OSError, IndexError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2000))
        parts = reversed(LEFT.findall(file.read().decode(errors="replace"))[-1].split(":"))
        said = sum(int(part) * 60**place for place, part in enumerate(parts))
        if (left := said - (time.time() - path.stat().st_mtime)) > 0:
            return float(left)
    return None


class Progress:
    def __init__(self, label: str, total: int, unit: str, done: int = 0) -> None:
        self.label, self.total, self.unit = label, total, unit
        self.done = self.resumed_at = done
        self.started = time.monotonic()
        self.last_line = self.started - SECONDS_BETWEEN_LINES + SECONDS_BEFORE_THE_FIRST

    def advance(self, count: int = 1) -> None:
        self.done += count
        now = time.monotonic()
        if now - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            routine.info(
                tqdm.format_meter(
                    self.done,
                    self.total,
                    now - self.started,
                    prefix=self.label,
                    unit=self.unit,
                    initial=self.resumed_at,
                    bar_format="{desc}: {n} of {total} {unit} in {elapsed}, {remaining} to go",
                )
            )
