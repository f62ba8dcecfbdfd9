"""Running Snakemake and its jobs in forks of this process, which has made their imports already.

A new Python takes one to three seconds to start. All else about such a run is real.
"""

import atexit
import functools
import importlib
import logging
import os
import signal
import socket
import sys
import tempfile
import traceback

from forgetscope.runtime import fork_server
from forgetscope.runtime.devices import job_device
from forgetscope.runtime.provenance import THIS_JOB
from forgetscope.training.fitting import train_runs
from forgetscope.training.records import Block
from support.helpers import noise_dataset, order, recipe

MOST_SECONDS = 600
IMPORTS = [
    "snakemake.cli",
    "snakemake.workflow",
    "forgetscope.cli",
    "forgetscope.upgrade",
    "forgetscope.commands.check",
    "forgetscope.commands.notebook.results",
    "forgetscope.report.page",
    "forgetscope.report.terminal",
    "forgetscope.report.figures.style",
    "matplotlib.backends.backend_pdf",
    "torch._dynamo",  # which the first optimiser imports
]


@functools.cache
def warm_up():
    for name in IMPORTS:
        importlib.import_module(name)
    block = Block(setting="", algorithm="", dataset="", set="random", seed=0, part=0)
    for method in ("si", "vcl"):  # so that their kernels are compiled
        list(train_runs(block, [recipe(method, epochs=1)], noise_dataset(), [order("0v1")], "cpu"))


def call(main, arguments, folder):
    """Return the exit status and all the output of a command line's `main`."""

    def work():
        os.chdir(folder)
        sys.argv = ["main", *map(str, arguments)]
        logging.root.handlers.clear()  # which are pytest's
        job_device.cache_clear()
        THIS_JOB.stored.clear()
        fork_server.ForkServer.__init__ = _start_job_server()
        main()

    warm_up()
    with tempfile.TemporaryFile("a+") as said:
        status = _wait(_fork(work, said, said))
        said.seek(0)
        return status, said.read()


def run_snakemake():
    from snakemake.cli import main

    sys.argv[1:] = [*sys.argv[1:], "--scheduler", "greedy"]
    main()


def _start_job_server():
    """Return a stand-in for `ForkServer.__init__`, whose server has our imports.

    It is forked now. A fork of Snakemake could inherit a lock that one of its threads holds.
    """
    ours, theirs = socket.socketpair()

    def serve():
        ours.close()
        os.dup2(theirs.fileno(), 0)
        fork_server.serve([])

    def start(server, *_):
        server._socket, server._pools, server.is_alive = ours, {}, lambda: True

    _fork(serve, sys.stderr)
    return start


def _fork(work, errors, output=None):
    """Start `work`, which writes its errors and any `output` to these files, and return its id."""
    if pid := os.fork():
        return pid
    status = 1
    try:
        signal.alarm(MOST_SECONDS)
        atexit._clear()  # which are pytest's
        os.dup2(errors.fileno(), 2)
        os.dup2(output.fileno() if output else 1, 1)
        sys.stdout, sys.stderr = (os.fdopen(n, "w", buffering=1, closefd=False) for n in (1, 2))
        work()
        status = 0
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        status = 1 if isinstance(stop.code, str) else stop.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


def _wait(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
