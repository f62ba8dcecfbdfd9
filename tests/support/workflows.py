"""Running the workflow as a user does."""

import os
import re
import shutil
import subprocess
import sys
import time

import pytest

from support.helpers import ROOT, merge

STUDY = {
    "datasets": {"digits": {"source": "my digits"}},
    "probe": {"epochs": 1, "batch_size": 32},
    "embedding": {
        "samples_per_class": 8,
        "compare": ["variational"],
        "variational": {"batch_size": 8, "head_steps": 5, "steps": 2},
    },
    "sequences": {"length": 3, "random": 8, "permuted": 0, "extremes": 0, "solo": 0},
    "seeds": 1,
    "settings": {
        "tiny": {
            "dataset": "digits",
            "network": {"hidden": [8]},
            "algorithms": {
                "si": {
                    "epochs": 3,
                    "batch_size": 8,
                    "sequences": {"permuted": 6, "extremes": True, "solo": True},
                },
                "vcl": {"epochs": 3, "seeds": 2, "sequences": {"random": 4}},
                "coreset_vcl": {"epochs": 3, "coreset_size": 4, "block_size": 5},
            },
        }
    },
}
FORGETSCOPE = [sys.executable, "-c", "from forgetscope.cli import main; main()"]
needs_mounts = pytest.mark.skipif(
    subprocess.run("unshare --mount true", shell=True, capture_output=True).returncode != 0,
    reason="a disk of our own needs a mount namespace",
)


def changed(changes):
    return merge(STUDY, changes)


def copy_of_the_workflow(folder):
    """With new modification times, as after a reinstall."""
    for name in ("rules", "workflow_scripts", "envs"):
        shutil.copytree(ROOT / name, folder / name, copy_function=shutil.copy)
    for name in ("Snakefile", "config.yaml"):
        shutil.copy(ROOT / name, folder)
    return "--snakefile", folder / "Snakefile"


def command(folder, *arguments):
    options = ["--snakefile", ROOT / "Snakefile", "--directory", folder, "--cores", "2"]
    return [sys.executable, "-m", "snakemake", *options, "--nocolor", *arguments]


def output_of(words, succeeds=True, **options):
    done = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900, **options
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def snakemake(folder, *arguments, succeeds=True):
    return output_of(command(folder, *arguments), succeeds, cwd=ROOT)


def forgetscope(folder, *arguments, succeeds=True, **environment):
    variables = os.environ | {"PYTHONPATH": str(ROOT / "workflow_scripts")} | environment
    return output_of([*FORGETSCOPE, *arguments], succeeds, cwd=folder, env=variables)


def planned(folder, *arguments):
    """How many jobs of each rule would run, leaving out the targets."""
    stats = snakemake(folder, *arguments, "--dry-run").partition("Job stats:")[2]
    counts = {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", stats, re.M)}
    idle = re.compile(r"all|total|compare|data|tables|design|predictor|figure\d")
    return {rule: count for rule, count in counts.items() if not idle.fullmatch(rule)}


def job_for(folder, target):
    """The shell command of its first job, with the log left on the terminal."""
    printed = snakemake(folder, target, "--dry-run", "--printshellcmds")
    return printed[printed.index("printf") :].splitlines()[0].rpartition(" 2> ")[0]


def assert_one_message(output, *parts):
    [message] = [line for line in output.splitlines() if "forgetscope: error" in line]
    assert all(part in message for part in parts), message
    assert "Traceback" not in output


def differing(folder, reference, at_least):
    """The results in `folder` that are not byte for byte those in `reference`."""
    results = [
        path.relative_to(folder)
        for path in (folder / "results").rglob("*")
        if path.is_file()
        and path.suffix not in (".log", ".tsv")
        and path.stem not in ("study", "report")
        if "provenance" not in path.parts
    ]
    assert len(results) >= at_least
    return [
        path
        for path in results
        if not (reference / path).exists()
        or (folder / path).read_bytes() != (reference / path).read_bytes()
    ]


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return found
