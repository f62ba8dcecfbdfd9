"""The benchmark's cases for what a user waits for: whole commands, in processes of their own.

With an earlier checkout to compare, each case runs there too, straight after this one.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from forgetscope.core.tables import read_table
from support import made_up_inputs
from support.helpers import ROOT, printed, write_study

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
COMMAND = "from forgetscope.cli import main; main()"
RESULTS = """import forgetscope, pathlib
results = forgetscope.Results(next(pathlib.Path("results").iterdir()))
results.leaderboard(), results.figure("leaderboard")"""
FROM_PYTHON = """import forgetscope, yaml
[study] = yaml.safe_load(open("config.yaml"))["studies"].values()
forgetscope.run(study, "compare", name="again")"""
TARGETS = "data", "embeddings", "compare", "tables", "figures", "html", "predictor", "design"
# As 52dafda has it, so that both sides train as much. Today's has fewer seeds.
TUTORIAL_SEEDS = 3


class Wait(NamedTuple):
    seconds: float
    working: float  # the share of them in jobs, on all cores. With no jobs, that outside imports
    lines: int


class Side:
    """This is one checkout at work in a folder of its own."""

    def __init__(self, checkout, folder):
        self.folder, self.waits = folder, {}
        self.environment = os.environ | {
            "PYTHONPATH": str(Path(checkout, "workflow_scripts").resolve())
        }

    def python(self, name, code, *arguments):
        flags = [] if "run" in arguments else ["-X", "importtime"]
        before, started = self._jobs(), time.perf_counter()
        done = subprocess.run(
            [sys.executable, *flags, "-c", code, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        seconds, said = time.perf_counter() - started, re.sub("import time:.*\n", "", done.stdout)
        if done.returncode:
            raise RuntimeError(f"{name} failed:\n{said}")
        imports = sum(map(int, re.findall(r"import time: +(\d+)", done.stdout))) / 1e6
        in_jobs = sum(seconds for _, seconds in self._jobs().items() - before.items()) / CORES
        working = in_jobs if "run" in arguments or in_jobs else seconds - imports
        self.waits[name] = Wait(seconds, working / seconds, said.count("\n"))

    def command(self, name, *arguments):
        self.python(name, COMMAND, *arguments)

    def run(self, name, *arguments):
        self.command(name, "run", *arguments, "--cores", CORES)

    def table(self, name):
        return read_table(next(self.folder.glob(f"results/*/{name}.csv")))

    def _jobs(self):
        files = self.folder.glob("results/*/benchmarks/**/*.tsv")
        return {
            p.stat().st_mtime_ns: float(p.read_text().splitlines()[1].split()[0]) for p in files
        }


def tutorial(side):
    (side.folder / "dark.py").write_text(printed("tutorial.md", "dark.py"))
    config = re.sub(r" +tuning:.*\n", "", printed("tutorial.md", "config.yaml"))
    (side.folder / "config.yaml").write_text(
        re.sub(r"seeds: \d", f"seeds: {TUTORIAL_SEEDS}", config)
    )
    side.run("compare", "compare")
    side.run("nothing to do", "compare")


def quick(side):
    side.run("all")
    side.run("nothing to do")
    for path in side.folder.glob("results/quick/figures/figure2*"):
        path.unlink()
    side.run("one figure", "figure2")
    side.command("predict", "predict", "0v1", "3v5", "4v9", "2v7", "6v8")


def many_runs(side):
    """A prediction from 1,600 runs of class orders, on vectors of Banking77's shape."""
    rng, labels = np.random.default_rng(6), np.arange(77).repeat(20)
    vectors = rng.normal(size=(77, 384))[labels] + 6 * rng.normal(size=(len(labels), 384))
    np.savez(side.folder / "vectors.npz", x=vectors.astype(np.float32), y=labels)
    cell = {"replay": {"epochs": 1, "batch_size": 32, "memory_size": 154}}
    study = {
        "datasets": {
            "made-up": {"source": "vectors.npz", "kind": "vectors", "tasks": {"classes": 7}}
        },
        "sequences": {
            "random": 1600,
            "permuted": 0,
            "extremes": False,
            "solo": False,
            "references": None,
        },
        "seeds": 1,
        "settings": {
            "linear": {
                "dataset": "made-up",
                "scenario": "class",
                "network": {"hidden": []},
                "algorithms": cell,
            }
        },
    }
    write_study(side.folder, study)
    side.run("tables", "tables")
    for name in ("predict", "predict again"):
        order = ["v".join(map(str, task)) for task in rng.permutation(77).reshape(11, 7)]
        side.command(name, "predict", *order)


def every_call(write, scale):
    """Return the case that makes each call in turn, on the study that `init` writes."""

    def case(side):
        side.command("init", "init", *write(side.folder, scale))
        is_imported = write is made_up_inputs.imported
        side.command("check", "check")
        side.command("estimate", "estimate")
        for target in TARGETS[2 * is_imported :]:
            side.run(target, target)
        side.run("nothing to do", "html")
        sequence = side.table("hardness").query("set in ('imported', 'permuted')")["sequence"]
        side.command("predict", "predict", sequence.iloc[0])
        side.python("Results", RESULTS)
        side.waits["opening the report"] = _opening(next(side.folder.glob("results/*/report.html")))
        side.python("forgetscope.run, all stored", FROM_PYTHON)

    return case


def report(side):
    side.command("init", "init", *made_up_inputs.imported(side.folder, 1))
    side.run("html", "html")


def one_costly_job(side):
    """A probe, a backbone and a single run of a ResNet, each on all cores and on one thread."""
    rng, labels = np.random.default_rng(7), np.arange(10).repeat(400)
    images = rng.integers(256, size=(len(labels), 32, 32, 3), dtype=np.uint8)
    np.savez(side.folder / "noise.npz", images=images, labels=labels)
    [notes] = made_up_inputs.text(side.folder, 40)
    datasets = {
        "noise": {"source": "noise.npz", "tasks": {"classes": 2}},
        "notes": {"source": notes, "backbone": "sentence-transformers/all-MiniLM-L6-v2"},
    }
    online = {"er": {"epochs": 1, "batch_size": 10}}
    pixels = {"dataset": "noise", "scenario": "class", "network": {"kind": "resnet18-reduced"}}
    study = {"datasets": datasets, "probe": {"epochs": 2}, "seeds": 1}
    study |= {
        "sequences": {"random": 1, "permuted": 0},
        "settings": {"a": pixels | {"algorithms": online}},
    }
    study["settings"]["b"] = {"dataset": "notes", "algorithms": {"finetune": {}}}
    write_study(side.folder, study)
    side.run("reading the data", "results/mine/noise/images.npz")
    targets = {
        "probe": "probe.pt",
        "backbone": "notes/images.npz",
        "one run": "runs/a/er/random/seed-0/part-0/errors.json",
    }
    for how, options in {"": [], ", one thread": ["--max-threads", 1]}.items():
        shutil.rmtree(side.folder / "results")
        for name, target in targets.items():
            side.run(name + how, f"results/mine/{target}", *options)


def _opening(page):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        tab.goto(page.as_uri())
        tab.evaluate("new Promise(requestAnimationFrame)")
        return Wait(time.perf_counter() - started, float("nan"), 0)


CASES = {
    "wait/tutorial": tutorial,
    "wait/quick": quick,
    "wait/report": report,
    "wait/1600": many_runs,
    "wait/cores": one_costly_job,
}
CASES |= {
    f"wait/{kind}{'-x10' * (scale > 1)}": every_call(write, scale)
    for kind, write in made_up_inputs.KINDS.items()
    for scale in (1, 10)
}


def time_waits(name, earlier=None, keep=None):
    """Print a case's waits. With a folder to `keep`, its studies stay there."""
    sides = []
    with tempfile.TemporaryDirectory() as temporary:
        for number, checkout in enumerate(filter(None, [ROOT, earlier])):
            (folder := Path(keep or temporary, f"{name}-{number}")).mkdir(parents=True)
            sides.append(side := Side(checkout, folder.resolve()))
            try:
                CASES[name](side)
            except RuntimeError:
                if checkout is ROOT:  # an earlier one may lack a feature
                    raise
    print(f"{name}, on {CORES} cores: seconds, the share of them at work, and lines printed")
    for call, ours in sides[0].waits.items():
        line = f"    {call:28} {ours.seconds:6.1f} s {ours.working:5.0%} {ours.lines:4}"
        if theirs := sides[1:] and sides[1].waits.get(call):
            line += f" {theirs.seconds / ours.seconds:6.2f}× the earlier"
            line += f" ({theirs.seconds:.1f} s, {theirs.lines} lines)"
        print(line.replace("nan%", "    "), flush=True)
