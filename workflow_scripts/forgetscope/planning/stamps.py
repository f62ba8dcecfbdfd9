"""Holding results to their own provenance.

Snakemake remembers each job's params in .snakemake. Results copied without that folder would pass
for fresh under any config. So each job also has a stamp as input: an old file while the job's
provenance agrees with the plan, and a new one when it does not.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from forgetscope.core.storage import digest
from forgetscope.runtime.provenance import ASKED, Provenance


def set_stamp(stamp: Path, provenance: Path, asked: Callable[[], dict[str, Any]]) -> None:
    found = Provenance.read(provenance)
    made = found and digest(found.model_dump(include=ASKED))
    stale = found and made != digest(asked())
    if stale or not stamp.exists() or stamp.stat().st_size:
        stamp.parent.mkdir(parents=True, exist_ok=True)
        # Snakemake overlooks a newer input that has the contents it had at the last run.
        stamp.write_text(f"made with {made}\n" if stale else "")
    if not stale:
        os.utime(stamp, (1, 1))
