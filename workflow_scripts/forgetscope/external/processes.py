"""Running another program, so that nothing of it outlives our job."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from forgetscope.core.errors import UserError
from forgetscope.runtime.locks import RUN_ID

SECONDS_TO_END = 10
# A killed process ends nothing, so a shell stands guard in the program's group. It ends the job
# once Snakemake is gone, and the group once the job is gone, which closes the shell's input.
GUARD = f"""
trap '' TERM
kill -0 "${RUN_ID}" && {{ while kill -0 "${RUN_ID}"; do sleep 1; done; kill -TERM $PPID; }} &
read -r nothing
kill -TERM 0; sleep {SECONDS_TO_END}; kill -KILL 0
"""


def run_to_its_end(
    arguments: list[str], folder: Path, environment: dict[str, str], minutes: float | None
) -> None:
    """Run the program, and raise if it fails or is not done after so many minutes."""
    with subprocess.Popen(
        ["/bin/sh", "-c", GUARD], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=0
    ) as guard:
        process = None
        try:
            process = subprocess.Popen(
                arguments,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=sys.stderr,
                process_group=guard.pid,
            )
            status = process.wait(minutes and 60 * minutes)
        except OSError as error:
            raise UserError(f"cannot start '{arguments[0]}' ({error.strerror}).") from None
        except subprocess.TimeoutExpired:
            raise UserError(f"it ran past its timeout_minutes of {minutes:g}.") from None
        finally:
            _end(guard.pid, process)
    if status < 0:
        raise UserError(f"it was killed ({signal.strsignal(-status)}).")
    if status:
        raise UserError(f"it failed with exit status {status}.")


def _end(group: int, process: subprocess.Popen[bytes] | None) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGTERM)
        if process:
            process.terminate()  # in case it has left the group
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_TO_END)
            process.kill()
        os.killpg(group, signal.SIGKILL)
