"""`forgetscope run`: Snakemake in this process, with our defaults and its output kept back."""

import argparse
import functools
import gc
import io
import logging
import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from forgetscope.config.loading import WORKFLOW
from forgetscope.config.yaml_files import read_yaml
from forgetscope.core.errors import PREFIX, UserError, plain_errors, suggest
from forgetscope.core.paths import CACHE
from forgetscope.core.progress import BRIEF, log
from forgetscope.runtime.fork_server import CAN_FORK, server_for
from forgetscope.runtime.locks import why_locked

PLANNING = "Building DAG of jobs...\n"  # before which Snakemake only introduces itself
STOPPED = "Stopped. The same command goes on from here."
INTERRUPTED, MOST_LINES = "Terminating processes on user request", 30
HELP = """\
usage: forgetscope run [TARGET ...] [OPTION ...]

Runs the study in ./config.yaml, or as much of it as a target needs. Finished work is kept.

  TARGET                  such as compare, tables, figures, html, design or a result's path
  --cores N               default: all
  --config KEY=VALUE ...  as in: --config study=paper
  --configfile FILE       read after ./config.yaml
  --dry-run, -n           list the jobs, and run none
  --profile slurm         run the costly jobs on a cluster
  --verbose               show Snakemake's output in place of the progress

It takes Snakemake's other options too: see `snakemake --help`."""


@dataclass
class Launch:
    """This tells the Snakefile that this command started it, and lets it answer."""

    is_ours: bool = False
    is_brief: bool = False
    has_answered: bool = False  # with its summary, or with why a job failed
    targets: list[str] = field(default_factory=list)
    # This gives standard error back, once Snakemake has taken the stand-in for its own output.
    muting: ExitStack = field(default_factory=ExitStack)


LAUNCH = Launch()


def run(arguments: list[str]) -> bool:
    """Say whether the run succeeded. It takes Snakemake's arguments."""
    if {"-h", "--help"} & set(arguments):
        print(HELP)
        return True
    with plain_errors():
        _check_the_config(arguments)
        _use_a_writable_cache()
    gc.set_threshold(1_000_000)  # planning makes little garbage, and this process holds no data
    if CAN_FORK:
        server_for()  # so that it imports while Snakemake does
    try:
        return _run(arguments)
    except KeyboardInterrupt:  # before the first job. Later, Snakemake takes it
        print(f"\n{STOPPED}", file=sys.stderr)
        return False


def _run(arguments: list[str]) -> bool:
    from snakemake.cli import args_to_api
    from snakemake.exceptions import print_exception

    try:
        parser, options = _parsed(arguments)
        LAUNCH.is_ours, LAUNCH.is_brief = True, not (options.verbose or options.debug)
        options.verbose = False  # to Snakemake it means a trace of its own workings
        execute = functools.partial(args_to_api, options, parser)
        return _briefly(execute) if LAUNCH.is_brief else bool(execute())
    except Exception as error:
        print_exception(error)
        return False


def _briefly(execute: Callable[[], bool]) -> bool:
    """Keep Snakemake's output back, but for what it alone can tell of the end."""
    from snakemake.logging import logger

    os.environ[BRIEF] = "1"
    log.addHandler(logging.StreamHandler(sys.stdout))
    log.propagate = False
    kept, errors = io.StringIO(), []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            errors.append(kept.tell())
        return True

    logger.addFilter(note)
    with LAUNCH.muting:
        LAUNCH.muting.enter_context(redirect_stderr(kept))
        succeeded = execute()
    said = kept.getvalue()
    if INTERRUPTED in said:
        print(STOPPED, file=sys.stderr)
    elif not LAUNCH.has_answered:
        start = errors[0] if errors and not succeeded else 0
        lines = said[start:].rpartition(PLANNING)[2].strip().splitlines()
        text = "\n".join(lines[:MOST_LINES] if start else lines[-MOST_LINES:])
        if text or not succeeded:
            print(text if succeeded else PREFIX + _in_our_words(text), file=sys.stderr)
    return succeeded


def _in_our_words(error: str) -> str:
    if error.startswith("LockException"):
        return why_locked()
    if found := re.search(r"No rule to produce (.*) \(if you", error):
        return f"there is no target '{found[1]}'. {suggest(found[1], LAUNCH.targets)}"
    return error


def _parsed(arguments: list[str]) -> tuple[argparse.ArgumentParser, argparse.Namespace]:
    """Return Snakemake's parser and its options, with our defaults."""
    from snakemake.cli import parse_args
    from snakemake.utils import available_cpu_count

    ours = ["--snakefile", str(WORKFLOW / "Snakefile"), "--rerun-incomplete", "--scheduler=greedy"]
    try:
        with redirect_stderr(said := io.StringIO()):
            parser, options = parse_args([*ours, *_with_our_profile(arguments)])
    except SystemExit:  # a mistake comes after ninety lines of usage
        sys.stderr.write(re.sub(r"^usage:.*\n( .*\n)*", "", said.getvalue()))
        raise
    if options.executor in (None, "local") and options.cores is None and options.jobs is None:
        options.cores = available_cpu_count()
    return parser, options


def _with_our_profile(arguments: list[str]) -> list[str]:
    """Return the arguments with `--profile slurm` as ours. A user's own is `./slurm`."""
    ours = str(WORKFLOW / "envs" / "slurm")
    return [
        word.removesuffix("slurm") + ours
        if "--profile=slurm" in (word, f"{before}={word}")
        else word
        for before, word in pairwise(["", *arguments])
    ]


def _check_the_config(arguments: list[str]) -> None:
    """Refuse what would hang or crash Snakemake."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, default=[])
    parser.add_argument("--config", "-C", nargs="*", default=[])
    options = parser.parse_known_args(arguments)[0]
    for word in (word for word in options.config if "=" not in word):
        raise UserError(f"--config takes KEY=VALUE. If '{word}' is a target, put it first.")
    for path in options.configfile:
        if path.suffix != ".json":
            read_yaml(path)


def _use_a_writable_cache() -> None:
    # Snakemake cannot start without one, and a container's home is often read-only.
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if not os.access(
        next(path for path in (usual / "snakemake", usual, *usual.parents) if path.exists()),
        os.W_OK,
    ):
        if (usual / "huggingface").exists():  # its models can still be read
            os.environ.setdefault("HF_HOME", str(usual / "huggingface"))
        os.environ["XDG_CACHE_HOME"] = str((CACHE / "home").absolute())
        os.environ.setdefault("MPLCONFIGDIR", str((CACHE / "home" / "matplotlib").absolute()))
