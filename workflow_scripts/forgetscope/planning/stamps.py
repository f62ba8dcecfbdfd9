"""Holding results to their own provenance.

Snakemake remembers each job's params in .snakemake. Results copied without that folder would pass
for fresh under any config. So each job also has a stamp as input: an old file while the job's
provenance agrees with the plan, and a new one when it does not.
"""

import os
from pathlib import Path
from typing import Any

from forgetscope.provenance import Provenance
from forgetscope.storage import digest


def set_stamp(stamp: Path, provenance: Path, asked: dict[str, Any]) -> None:
    found = Provenance.read(provenance)
    made = digest(found.model_dump(include=set(asked))) if found else None
    stale = made is not None and made != digest(asked)
    if stale or not stamp.exists() or stamp.stat().st_size:
        stamp.parent.mkdir(parents=True, exist_ok=True)
        # Snakemake overlooks a newer input that has the contents it had at the last run.
        stamp.write_text(f"made with {made}\n" if stale else "")
    if not stale:
        os.utime(stamp, (1, 1))
