"""Progress as whole lines, which stay readable when parallel jobs share a terminal."""

import logging
import time

from tqdm import tqdm

log = logging.getLogger("forgetscope")

SECONDS_BETWEEN_LINES = 20


class Progress:
    def __init__(self, label: str, total: int, unit: str, done: int = 0) -> None:
        self.label, self.total, self.unit = label, total, unit
        self.done = self.resumed_at = done
        self.started = self.last_line = time.monotonic()

    def advance(self, count: int = 1) -> None:
        self.done += count
        now = time.monotonic()
        if now - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            log.info(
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
