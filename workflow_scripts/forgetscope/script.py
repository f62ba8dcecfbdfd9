"""How a rule's script receives its job, and how its results come to stand on disk."""

import errno
import inspect
import json
import logging
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, validate_call

from forgetscope.checkpoints import Checkpoint
from forgetscope.config.revisions import REVISIONS
from forgetscope.config.schema import Device
from forgetscope.errors import PREFIX, UserError, plain_errors
from forgetscope.progress import log
from forgetscope.provenance import Provenance, versions
from forgetscope.storage import digest, drafting, file_digest, remove_drafts

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Request(BaseModel):
    """What a rule asks of its script."""

    stage: str
    revision: int
    inputs: dict[str, Path | list[Path]]
    outputs: dict[str, Path]
    settings: dict[str, Any]
    gathered: str | None
    context: dict[str, Any]  # arguments that do not change the result
    provenance: Path
    device: Device
    checkpoint: Path
    checkpoint_seconds: float


def run(main: Callable[..., None]) -> None:
    """Call `main` with the request on standard input, converted to its annotated types.

    It gets the rule's named files and settings, and a `device` and a `checkpoint` if it has such
    parameters. Standard error is the rule's log; progress goes there and to the terminal.
    """
    logging.raiseExceptions = False  # a full disk or a closed terminal need not end the job
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler(sys.stdout))
    log.addHandler(logging.StreamHandler(sys.stderr))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))  # so as to clean up
    request = Request(**{k: v for line in sys.stdin for k, v in json.loads(line).items()})
    try:
        with plain_errors():
            _carry_out(request, main)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        # Not only to the log, which lies on that disk.
        log.error(f"{PREFIX}{error.strerror}. Make room, and give the same command again.")
        sys.exit(1)


def _carry_out(request: Request, main: Callable[..., None]) -> None:
    if request.revision != REVISIONS[request.stage]:
        raise UserError("forgetscope was updated during this run. Give the same command again.")
    wanted, hardware = inspect.signature(main).parameters, "cpu"
    extra: dict[str, object] = {}
    if "device" in wanted:
        from forgetscope.devices import device_name, use_device

        extra["device"] = device = use_device(request.device)
        hardware = device_name(device)
        print(f"Computing on: {hardware}", file=sys.stderr)
    if "checkpoint" in wanted:
        extra["checkpoint"] = Checkpoint(
            request.checkpoint, _fingerprint(request, hardware == "cpu"), request.checkpoint_seconds
        )
    typed = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(main)
    with ExitStack() as outputs:
        drafts = {}
        for name, path in request.outputs.items():
            remove_drafts(path)
            drafts[name] = outputs.enter_context(drafting(path))
        typed(**request.inputs, **drafts, **request.settings, **request.context, **extra)
        record = Provenance(
            revision=request.revision,
            settings=request.settings,
            gathered=request.gathered,
            versions=versions(),
            device=hardware,
        )
        record.write(request.provenance)


def _fingerprint(request: Request, on_cpu: bool) -> str:
    """A CPU and a GPU draw different random numbers, but any two GPUs the same."""
    files = [
        file_digest(path)
        for given in request.inputs.values()
        for path in (given if isinstance(given, list) else [given])
    ]
    return digest([request.revision, request.settings, files, versions(), on_cpu])
