"""Says in Snakemake's lock files whose they are, so that a later run can tell if they are dead."""

import json
import os
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from forgetscope.core.errors import UserError

LOCKS = Path(".snakemake", "locks")
RUN_ID = "FORGETSCOPE_RUN"  # the variable that holds the id of Snakemake's process
# A lock lists files. A line that names none locks nothing, and goes when the lock does.
OWNER = "held by forgetscope: "
SECONDS_TO_END = 15


def sign(locks: Iterable[Path]) -> None:
    """Name this process in its locks. All of its jobs must run on this machine."""
    owner = json.dumps([socket.gethostname(), os.getpid(), psutil.Process().create_time()])
    for path in locks:
        with path.open("a") as file:
            print(OWNER + owner, file=file)


def release_dead_runs() -> None:
    """Remove the locks of each run on this machine of which no process is left."""
    for path, pid, is_alive in _owners():
        if not is_alive:
            _wait_for_the_jobs_of(pid)
            path.unlink(missing_ok=True)


def why_locked() -> str:
    if alive := [pid for _, pid, is_alive in _owners() if is_alive]:
        return f"another run (process {alive[0]}) has locked these results. Wait for it, or end it."
    return (
        "these results are locked by a run elsewhere, or by one that was killed. If it and its "
        "jobs have ended, add --unlock once."
    )


def _owners() -> Iterator[tuple[Path, int, bool]]:
    """Yield each lock of a run on this machine, its process, and whether that is alive."""
    for path in LOCKS.glob("*.lock"):
        with suppress(FileNotFoundError, ValueError):
            host, pid, born = json.loads(path.read_text(errors="replace").partition(OWNER)[2])
            if host == socket.gethostname():
                yield path, pid, _is_alive(pid, born)


def _is_alive(pid: int, born: float) -> bool:
    """Say whether it runs. Another process may have its id by now, but was born much later."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return bool(process.status() != psutil.STATUS_ZOMBIE and process.create_time() < born + 60)
    return False


def _jobs_of(pid: int) -> list[int]:
    # In a container that was started again, this run may have the id of the last one.
    ours = psutil.Process().children(recursive=True) if pid == os.getpid() else []
    processes = (one for one in psutil.process_iter(["environ"]) if one not in ours)
    return [one.pid for one in processes if (one.info["environ"] or {}).get(RUN_ID) == str(pid)]


def _wait_for_the_jobs_of(pid: int) -> None:
    deadline = time.monotonic() + SECONDS_TO_END
    while (left := _jobs_of(pid)) and time.monotonic() < deadline:
        time.sleep(0.1)
    if left:
        raise UserError(
            "the last run was killed, but some of its jobs go on. Let them finish, or end them "
            f"with: kill {' '.join(map(str, left))}"
        )
