"""A real SLURM, on a private cluster of one node."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.helpers import ROOT
from support.workflows import output_of

# Runs its arguments against a cluster with the partitions `cpu` and `gpu`, and two GPUs.
WITH_SLURM = Path(os.environ.get("FORGETSCOPE_TEST_SLURM", ROOT.parent / "shared/tools/with-slurm"))
QUICK_POLLS = [
    "--slurm-init-seconds-before-status-checks",
    "1",
    "--seconds-between-status-checks",
    "1",
]
needs_slurm = pytest.mark.skipif(
    not (WITH_SLURM.exists() and shutil.which("slurmctld") and os.geteuid() == 0),
    reason="needs root, SLURM, and a launcher in FORGETSCOPE_TEST_SLURM",
)


def jobs_of(cluster):
    lines = output_of([*cluster, "scontrol", "show", "job", "--oneliner"]).splitlines()
    return [dict(re.findall(r"(\w+)=(\S+)", line)) for line in lines if "JobId" in line]
