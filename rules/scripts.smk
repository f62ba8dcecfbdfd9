# How a rule's script is started, and when it runs again.
#
# A script gets the rule's named files, wildcards and params. A result is out of date once its
# provenance disagrees with its rule's params or list of inputs, or with the files that a user's code
# opened. Snakemake's own memory of these would not do, since it is lost when results are copied.
# The param `context` holds what a script needs but does not depend on, and makes nothing stale.

import functools
import re

from pydantic_core import to_json

from forgetscope.core.storage import digest, write_text
from forgetscope.runtime.opened import Disk

ENVIRONMENT = str(HOME / "envs" / "environment.yaml")
PRETRAINED_ENVIRONMENT = str(HOME / "envs" / "backbones.yaml")
# It is written anew by every run, and so is newer than any result.
NOW = f"{CACHE}/now/{CONFIG.study}"
DISK = Disk(CACHE)
LOGS = FOLDER.path("log").parent

# conda installs a PyTorch with CUDA only where it finds a GPU, and a cluster's login node has none.
# CUDA 13 would leave out the V100, and need a newer driver.
if IN_CONDA and CONFIG.device != "cpu":
    os.environ.setdefault("CONDA_OVERRIDE_CUDA", "12.9")


def script(name):
    """Return the command that runs workflow_scripts/<name>.py.

    The directive `script` would run it again after a mere checkout, and import Snakemake for it.
    """
    return (
        "printf '%s' {params.request:q} | {params.python:q} {params.scripts:q}/"
        + f"{name}.py 2> {{log:q}}"
    )


def script_of(step):
    """Return the name of a rule's script, if it has one."""
    found = re.search(r"{params\.scripts:q}/(\w+)\.py", step.shellcmd or "")
    return found and found[1]


def context(function):
    """Return a param of which Snakemake keeps no record, since its function takes the files."""
    return lambda wildcards, input: function(wildcards)


def connect_scripts():
    """Give each rule that runs a script its request, its benchmark, and its check for staleness."""
    if IS_MAIN_PROCESS:
        with plain_errors():
            write_text(on_disk(NOW), f"{time.time_ns()}\n")
    for step in filter(script_of, our_rules()):
        _connect(step)


def _connect(step):
    inputs, params = list(step.input), dict(step.params.items())
    extra = params.pop("context", lambda wildcards, input: {})

    def asked(wildcards):
        settings = {name: evaluated(value, wildcards) for name, value in params.items()}
        return settings, digest([evaluated(value, wildcards) for value in inputs])

    def now_if_stale(wildcards):
        results = outputs_of(step, wildcards) if IS_MAIN_PROCESS else []
        with plain_errors():  # Snakemake would swallow an exception, if the results exist
            records = [Provenance.read(ON_DISK.provenance(Path(result))) for result in results]
        question = asked(wildcards) if any(records) else ()
        is_stale = any(record and not record.answers(*question, DISK) for record in records)
        return NOW if is_stale else ancient(NOW)

    def request(wildcards, input, output):
        settings, listed = asked(wildcards)
        return to_json(
            CONFIG.model_dump(include={"device", "checkpoint_seconds"})
            | {"inputs": dict(input.items()), "outputs": dict(output.items())}
            | {"wildcards": dict(wildcards.items()), "settings": settings, "listed": listed}
            | {"context": extra(wildcards, input), "folder": ON_DISK.root}
            | {"log": log_of(step, wildcards)}
        ).decode()

    python, scripts = "python" if IN_CONDA else sys.executable, str(HOME / "workflow_scripts")
    extend_rule(
        step,
        input=now_if_stale,
        params={
            "request": request,
            "python": context(lambda _: python),
            "scripts": context(lambda _: scripts),
        },
        benchmark=lambda log: path("benchmark", job=Path(log).relative_to(LOGS).with_suffix("")),
    )
