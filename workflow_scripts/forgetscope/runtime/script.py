"""How a rule's script receives its job, and how its results come to stand on disk."""

import atexit
import gc
import inspect
import logging
import os
import shlex
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, validate_call

from forgetscope.config.schema import Device
from forgetscope.core.checksums import checksum, verify
from forgetscope.core.errors import FAILED, NO_ROOM, PREFIX, explained, plain_errors
from forgetscope.core.paths import CACHE, StudyFolder
from forgetscope.core.progress import BRIEF, log, routine
from forgetscope.core.storage import digest, drafting, file_digest, remove_drafts
from forgetscope.runtime.checkpoints import SUFFIX, Checkpoint
from forgetscope.runtime.named_files import strings_in
from forgetscope.runtime.provenance import THIS_JOB, Provenance, joined
from forgetscope.runtime.watching import Watch, watching

REQUEST_IN_A_LOG = "Its request: "

Files = Mapping[str, Path | list[Path]]


class Request(BaseModel):
    """This holds what a rule asks of its script."""

    folder: Path
    wildcards: dict[str, str]
    inputs: Files
    outputs: Files
    settings: dict[str, Any]  # the rule's params
    listed: str  # a digest of the list of all its inputs, named or not
    context: dict[str, Any]  # further arguments, which do not change the result
    log: Path
    device: Device
    checkpoint_seconds: float


def run(main: Callable[..., None]) -> None:
    """Call a script's `main` at once, with what it asks for by name, as its annotated types.

    On offer are the rule's wildcards, named files and params, the study's `folder`, the config's
    `device` and a `checkpoint`. Standard error is the rule's log; progress goes there and to the
    terminal.
    """
    atexit.register(gc.freeze)  # a last sweep for garbage takes a fifth of a short job
    logging.raiseExceptions = False  # a full disk or a closed terminal need not end the job
    log.setLevel(logging.INFO)
    log.addHandler(terminal := logging.StreamHandler(sys.stdout))
    terminal.addFilter(lambda record: record.name != routine.name or BRIEF not in os.environ)
    log.addHandler(logging.StreamHandler(sys.stderr))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))  # so as to clean up
    if len(sys.argv) > 1:  # in a debugger, which should stop at any error
        return _carry_out(_request_in(Path(sys.argv[1])), main)
    if sys.stdin.isatty() or not (text := sys.stdin.read()):
        sys.exit("Snakemake runs this script. To repeat a job that failed, give that job's log.")
    request = Request.model_validate_json(text)
    with plain_errors():
        try:
            _carry_out(request, main)
        except Exception as error:
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                log.error(PREFIX + explained(error))  # not only to the log, which lies on that disk
                sys.exit(1)
            _say_how_to_debug(request)
            raise


def _carry_out(request: Request, main: Callable[..., None]) -> None:
    """Have `main` write drafts, which become the results and get their provenance if it returns."""
    folder, results = StudyFolder(request.folder), _paths_in(request.outputs)
    for path in (inputs := _paths_in(request.inputs)):
        verify(folder.root, path)
    work = digest([request.settings, list(map(file_digest, inputs))])
    checkpoint = Checkpoint(Path(f"{results[0]}{SUFFIX}"), work, request.checkpoint_seconds)
    watch = Watch(folder.root, list(strings_in(request.settings)), cache=CACHE)
    with watching(watch), ExitStack() as stack:
        for path in results:
            remove_drafts(path)
        drafts = {path: stack.enter_context(drafting(path)) for path in results}
        outputs = {
            name: [drafts[path] for path in given] if isinstance(given, list) else drafts[given]
            for name, given in request.outputs.items()
        }
        offered: dict[str, Any] = {"folder": folder, "device": request.device}
        offered["checkpoint"] = checkpoint
        offered |= {**request.wildcards, **request.inputs, **outputs}
        offered |= request.settings | request.context
        wanted = inspect.signature(main).parameters
        typed = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(main)
        typed(**{name: value for name, value in offered.items() if name in wanted})
        record = Provenance(
            **dict(joined(THIS_JOB.stored)),
            job=Path(inspect.getfile(main)).stem,
            settings=request.settings,
            inputs=request.listed,
            opened=sorted(watch.notes(), key=str),
        )
        for path, draft in drafts.items():
            record.checksum = checksum(folder.root, path, draft)
            record.write(folder.provenance(path))
    checkpoint.discard()


def _paths_in(files: Files) -> list[Path]:
    named = (given if isinstance(given, list) else [given] for given in files.values())
    return [path for paths in named for path in paths]


def _say_how_to_debug(request: Request) -> None:
    command = shlex.join([sys.executable, "-m", "pdb", sys.argv[0], str(request.log)])
    with suppress(OSError):
        print(
            f"{FAILED} To run it again in a debugger:\n"
            f"cd {shlex.quote(str(Path.cwd()))} && OMP_NUM_THREADS=1 {command}\n"
            f"{REQUEST_IN_A_LOG}{request.model_dump_json()}\n",
            file=sys.stderr,
        )


def _request_in(path: Path) -> Request:
    with suppress(OSError, ValueError):
        after = path.read_text(errors="replace").partition(REQUEST_IN_A_LOG)[2]
        return Request.model_validate_json(after.partition("\n")[0])
    sys.exit(f"{PREFIX}{path} is not the log of a job that failed.")
