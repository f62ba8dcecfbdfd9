"""The benchmark's case for the jobs that gather a whole study, on made-up runs."""

import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from forgetscope.config.loading import load
from forgetscope.config.revisions import REVISIONS
from forgetscope.core.paths import StudyFolder
from forgetscope.core.storage import canonical
from forgetscope.core.tables import write_table
from forgetscope.planning.plan import Plan
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.sets import draw, orders_table
from forgetscope.tasks.task import written
from support.helpers import DIGITS, ROOT, made_up_space, noise_dataset, record

CLASS_ORDERS = Pool({number: str(number) for number in range(100)}, [], [10] * 10)
# Each with its pool, its number of random sequences and their length, and any more cells.
SIZES = {
    "12,000 sequences of 5 tasks": (DIGITS, 12_000, 5),
    "120 sequences of 45 tasks": (DIGITS, 120, 45),
    "1,200 class orders of 10 tasks": (CLASS_ORDERS, 1200, 10),
    "120 class orders of 10 tasks": (CLASS_ORDERS, 120, 10, 46),
}
ALGORITHMS, SEEDS = ("finetune", "ewc", "replay", "joint"), 10
OUTPUTS = {
    "describe_sequences": ("sequences", "scores", "relabelled_scores", "distances"),
    "collect_errors": ("curves", "measures", "hardness", "transfer"),
    "compare_methods": (
        "leaderboard",
        "differences",
        "variance",
        "spread",
        "forgotten",
        "mistakes",
        "means",
        "learning_curves",
    ),
    "correlate": ("correlations", "comparisons", "transfer_correlations", "record"),
}
# A process starts with the peak of its parent, so a small one stands between.
METER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9)"""


def measure_peaks(sizes=SIZES):
    for title, size in sizes.items():
        print(f"analysis: {title}, {len(ALGORITHMS) + sum(size[3:])} cells, {SEEDS} seeds")
        with tempfile.TemporaryDirectory() as root:
            folder = StudyFolder(Path(root))
            for script, arguments in made_up_jobs(folder, *size).items():
                seconds, gigabytes = usage_of(script, folder, arguments)
                print(f"    {gigabytes:5.2f} GB and {seconds:3.0f} CPU s for {script}", flush=True)


def made_up_jobs(folder, pool, size, length, more=0):
    """Write what the scripts read, and return the arguments of each."""
    dataset = {"source": "mnist-sample"} | ({"tasks": {"classes": 10}} if pool.cut else {})
    algorithms = {name: {} for name in ALGORITHMS}
    algorithms |= {f"si-{number}": {"method": "si"} for number in range(more)}
    setting = {"dataset": "digits", "algorithms": algorithms}
    study = {
        "datasets": {"digits": dataset},
        "sequences": {"random": size, "length": length, "permuted": 0, "extremes": False},
        "seeds": SEEDS,
        "settings": {"a": setting | {"scenario": "class" if pool.cut else "task"}},
    }
    plan = Plan.of(load({"study": "large", "studies": {"large": study}}))

    def path(kind, **names):
        file = folder.path(kind, dataset="digits", variant="", **names)
        file.parent.mkdir(parents=True, exist_ok=True)
        return file

    space, rng = made_up_space(pool), np.random.default_rng(0)
    write_table(pool.table(noise_dataset(len(pool.classes))), path("tasks"))
    np.save(path("embeddings"), space.embeddings.tasks)
    np.save(path("priors"), space.embeddings.priors)
    space.features.save(path("features"))
    sizes = plan.study.set_sizes("digits")
    sets = {name: draw(name, pool, **plan.draw("digits", name, n)) for name, n in sizes.items()}
    orders = {name: path("orders", set=name, size=n) for name, n in sizes.items()}
    for name, drawn in sets.items():
        write_table(orders_table(drawn), orders[name])

    def matrix(tasks):
        errors = iter((rng.integers(1000, size=len(tasks) ** 2) / 1999).tolist())
        return [list(itertools.islice(errors, step + 1)) for step in range(len(tasks))]

    def runs(blocks):
        return {"runs": [path("errors", **block) for block in blocks]}

    cells = plan.study.cells
    joint = [(c.setting, c.algorithm, "joint") for c in cells if plan.study.joint_reference(c)]
    for block in (blocks := plan.blocks(cells)):
        names = {key: block[key] for key in ("algorithm", "set", "seed")}
        matrices = {written(tasks): matrix(tasks) for tasks in sets[block["set"]]}
        record(matrices, **names).write(path("errors", **block))
    return {
        "describe_sequences": {
            "dataset": "digits",
            "orders": list(orders.values()),
            "sets": list(orders),
            "variants": plan.variants,
            "properties": plan.study.properties["digits"],
            "train_per_class": None,
            "repeats": False,
        },
        "collect_errors": {"joint": joint} | runs(blocks),
        "compare_methods": {"entrants": [c.entrant for c in cells], "layout": plan.study.layout}
        | runs(plan.sampled_blocks),
        "correlate": {"study": plan.study, "revision": REVISIONS["analysis"]},
    }


def usage_of(script, folder, arguments):
    """Return a script's CPU seconds and its peak in GB, when it is run as a rule runs it."""
    request = {
        "folder": folder.root,
        "wildcards": {},
        "inputs": {key: arguments[key] for key in ("runs", "orders") if key in arguments},
        "outputs": {kind: folder.path(kind, dataset="digits") for kind in OUTPUTS[script]},
        "settings": {k: value for k, value in arguments.items() if k not in ("runs", "orders")},
        "listed": "",
        "context": {},
        "log": folder.path("log", job=script),
        "device": "cpu",
        "checkpoint_seconds": 0,
    }
    done = subprocess.run(
        [sys.executable, "-c", METER, sys.executable, ROOT / "workflow_scripts" / f"{script}.py"],
        input=canonical(request),
        capture_output=True,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    assert done.returncode == 0, done.stderr
    return map(float, done.stdout.split())
