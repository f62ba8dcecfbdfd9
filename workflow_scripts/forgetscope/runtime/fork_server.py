"""Starts jobs as forks of a process that has made their imports, which take longer than most jobs.

The server runs no code of a user's and computes nothing, so every job begins as a new Python would.
"""

import ast
import atexit
import gc
import importlib
import io
import multiprocessing
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from forgetscope.config.loading import WORKFLOW
from forgetscope.core.errors import PREFIX
from forgetscope.runtime.locks import RUN_ID
from forgetscope.runtime.plugins import has_run_a_plugin

# Apple's libraries do not survive a fork.
CAN_FORK = sys.platform == "linux"
PROGRAM = WORKFLOW / "workflow_scripts" / "fork_jobs.py"
THREAD_POOLS = ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")
# A server imports these first, and then what each script names before that is forked.
OF_LIGHT_JOBS = ("forgetscope.runtime.script", "scipy.special", "matplotlib.figure")
OF_COSTLY_JOBS = ("forgetscope.training.preloaded",)


class Job(NamedTuple):
    script: Path
    request: str
    log: Path
    folder: Path  # in which it runs
    environment: dict[str, str]
    may_outlive_us: bool  # and so still put its work in the store, if Snakemake is killed


class ForkServer:
    """This is Snakemake's side. The server ends once this process is gone."""

    def __init__(self, modules: Sequence[str], threads: int) -> None:
        self._socket, theirs = socket.socketpair()
        self._pools = {f"{name}_NUM_THREADS": str(threads) for name in THREAD_POOLS}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, str(PROGRAM), *modules],
                stdin=theirs.fileno(),
                env=os.environ | self._pools | {RUN_ID: str(os.getpid())},
            )
        atexit.register(self._end)

    def _end(self) -> None:
        self._process.kill()  # Snakemake has waited for the jobs
        self._process.wait()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job, measured: Callable[[int], AbstractContextManager[object]]) -> None:
        """Wait for the job within `measured`, which gets its id. Raise if it fails."""
        ours, theirs = multiprocessing.Pipe()
        status = 1  # unless the server lives to tell
        with ours, theirs, suppress(EOFError, ConnectionError):
            socket.send_fds(self._socket, [b"."], [theirs.fileno(), 1])
            theirs.close()
            ours.send(job._replace(environment=job.environment | self._pools))
            with measured(ours.recv()):
                ours.send("measured")  # until now its id must stay its own
                status = ours.recv()
        if status < 0:
            hint = " The system does that when memory runs out." * (status == -signal.SIGKILL)
            with job.log.open("a") as log:
                print(f"{PREFIX}a job was ended ({signal.strsignal(-status)}).{hint}", file=log)
        if status:
            raise subprocess.CalledProcessError(status, job.script.name)


_servers: dict[tuple[bool, int], ForkServer] = {}
_one_at_a_time = threading.Lock()


def server_for(uses_pytorch: bool = False, threads: int = 1) -> ForkServer:
    """Return the server of such jobs. A new one begins its imports at once."""
    key = uses_pytorch, threads
    with _one_at_a_time:
        if not ((server := _servers.get(key)) and server.is_alive()):
            modules = OF_COSTLY_JOBS if uses_pytorch else OF_LIGHT_JOBS
            server = _servers[key] = ForkServer(modules, threads)
        return server


def serve(modules: Sequence[str]) -> None:
    """Fork a job for each connection that arrives on standard input."""
    gc.disable()  # imports make no garbage, and its search takes a fifth of their time
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the jobs get it too, and clean up
    for name in modules:
        with suppress(Exception):  # a job that needs it says what is wrong
            importlib.import_module(name)
    job, connection = _next_job()
    with suppress(EOFError):
        connection.recv()
    _carry_out(job)


def _next_job() -> tuple[Job, Connection]:
    """Return only in a fork."""
    running: dict[int, Connection] = {}
    to_end: set[int] = set()

    def report(*_: object) -> None:
        for pid in list(running):
            with suppress(OSError):
                if (ended := os.waitpid(pid, os.WNOHANG))[0]:
                    running.pop(pid).send(os.waitstatus_to_exitcode(ended[1]))

    signal.signal(signal.SIGCHLD, report)
    control = socket.socket(fileno=os.dup(0))
    while descriptors := socket.recv_fds(control, 1, 2)[1]:
        connection, output = Connection(descriptors[0]), descriptors[1]
        os.set_inheritable(connection.fileno(), False)
        os.dup2(output, 1)
        os.close(output)
        _import_for((job := connection.recv()).script)
        gc.freeze()  # or a fork's search for garbage would copy every page
        if not (pid := os.fork()):
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            control.close()
            for other in running.values():
                other.close()
            return job, connection
        connection.send(pid)
        running[pid] = connection
        if not job.may_outlive_us:
            to_end.add(pid)
        report()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # so that their ids stay theirs
    for pid in running.keys() & to_end:
        os.kill(pid, signal.SIGTERM)
    os._exit(0)


def _import_for(script: Path) -> None:
    body = ast.parse(script.read_bytes()).body
    imports = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
    with suppress(Exception):
        exec(compile(ast.Module(list(imports), []), script, "exec"), {})


def _carry_out(job: Job) -> None:
    """Run the script as `printf request | python script 2> log` would."""
    os.chdir(job.folder)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(job.log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666), 2)
    os.environ.update(job.environment)
    sys.stdout = os.fdopen(1, "w", 1, sys.stdout.encoding, sys.stdout.errors, closefd=False)
    tempfile.tempdir = None  # which an import may have chosen
    sys.argv, sys.stdin = [str(job.script)], io.StringIO(job.request)
    gc.enable()
    runpy.run_path(str(job.script), run_name="__main__")
    if not has_run_a_plugin():  # whose open files Python would close. That takes half a second
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(0)
