"""How much faster is a sweep than the other ways to run it? docs/performance.md has the method.

python tests/benchmark.py [CASE ...] [--mnist SOURCE] [--cifar10 SOURCE] [--cifar100 SOURCE]
"""

import argparse
import functools
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from forgetscope.config.loading import load
from forgetscope.config.schema import ExactFit, VariationalFit
from forgetscope.core.paths import StudyFolder
from forgetscope.cost.cells import blocks_of, training_seconds
from forgetscope.data.dataset import Dataset
from forgetscope.data.sources import read_source
from forgetscope.planning.plan import Plan
from forgetscope.properties.description import space_in
from forgetscope.runtime.devices import device_name, use_device
from forgetscope.runtime.streams import Stream
from forgetscope.task2vec import exact, variational
from forgetscope.task2vec.composition import places_of
from forgetscope.task2vec.distance import Embeddings, distance
from forgetscope.task2vec.probe import Probe
from forgetscope.task2vec.small_probe import SmallProbe
from forgetscope.tasks.pool import every_pair
from forgetscope.training.block import train_block
from forgetscope.training.feed import Feed
from forgetscope.training.records import Block
from support import oracles, task2vec_oracles
from support.helpers import ROOT, merge, unit, write_study


@dataclass(frozen=True)
class Part:
    """How much of a cell is timed, on every side. None is all of it."""

    sequences: int | None = None  # of each set: the first in sorted order, as a block takes them
    epochs: int | None = None
    per_class: tuple[int, int] | None = None  # training and test images


CELLS = {
    "mnist-20/si": Part(),
    "mnist-50/si": Part(epochs=2),
    "mnist-256x2/si": Part(sequences=12, epochs=2),
    "mnist-20/vcl": Part(),
    "mnist-20/coreset_vcl": Part(),
    "mnist-50/vcl": Part(sequences=6),
    "mnist-256x2/vcl": Part(sequences=1, epochs=12, per_class=(7000, 100)),
    "cifar10/si": Part(sequences=10, epochs=1, per_class=(256, 4)),
}


def timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def large_product_rate(device):
    a, b = torch.randn(2, 2048, 2048, device=device)
    return 2 * 2048**3 / min(timed(torch.mm, a, b.T) for _ in range(5))


def needed_operations(recipe, blocks, dataset):
    """Of the dense products in fitting each distinct prefix once, and in testing it."""
    learner = recipe.learner
    trunk = oracles.plain_trunk(recipe.network, dataset.image_shape).eval()
    x, layers = torch.zeros(1, *dataset.image_shape), []
    for module in trunk:
        x = module(x)
        if hasattr(module, "weight"):
            layers.append(2 * x.numel() * module.weight[0].numel())
    first, rest = layers[0], sum(layers[1:]) + 2 * 2 * x.numel()
    step = 2 * first + 3 * rest  # no gradient is needed for the pixels
    bayesian, held = learner.method != "si", getattr(learner, "coreset_size", 0)
    train = 2 * step if bayesian else step  # means and variances
    test = 2 * (first + learner.prediction_samples * rest) if bayesian else first + rest

    size = functools.cache(lambda task, kind: len(task.rows(getattr(dataset, kind))[0]))
    total = 0
    for block in blocks:
        for prefix in {sequence[:end] for sequence in block for end in range(1, len(sequence) + 1)}:
            images = size(prefix[-1], "train")
            total += learner.epochs * train * (images - held + held * len(prefix))
            total += learner.epochs * step * images * (bayesian and len(prefix) == 1)
            total += test * sum(size(task, "test") for task in prefix)
    return total


def with_settings(recipe, **changes):
    return recipe.model_copy(update={"learner": recipe.learner.model_copy(update=changes)})


def baselines(name, recipe, device):
    if recipe.learner.method != "si":
        loops = {"plain loop, local": (oracles.plain_errors, recipe)}
        if name.startswith("mnist-20"):
            original = with_settings(recipe, sampling="weights")
            loops["plain loop, 10 weight samples"] = oracles.plain_errors, original
        return loops
    loops = {"plain loop": (oracles.plain_errors, recipe)}
    if name == "mnist-20/si" and device.type == "cpu":
        if importlib.util.find_spec("avalanche"):
            from support.avalanche_baseline import avalanche_errors

            loops["Avalanche"] = avalanche_errors, recipe
        else:
            print('(Avalanche is left out: pip install ".[benchmark]")')
    return loops


def time_cell(name, plan, dataset, device):
    part, cell = CELLS[name], plan.cells[tuple(name.split("/"))]
    recipe = with_settings(cell.recipe, epochs=part.epochs or cell.recipe.learner.epochs)
    if part.per_class:
        train, test = part.per_class
        dataset = replace(dataset.capped(train), test=dataset.test.capped(test))
    sizes = {kind: cell.sizes[kind] for kind in ("random", "permuted")}
    whole_sets = cell.model_copy(update={"sizes": sizes, "block_size": None})
    blocks = [
        block[: part.sequences] for block in blocks_of(plan, whole_sets, dataset, whole_sets.sizes)
    ]
    label = Block(**cell.names, dataset=cell.dataset, set="random", seed=0, part=0)
    loops, others = baselines(name, recipe, device), (Feed(dataset, device), Stream((0,), device))
    for loop, own in loops.values():  # lazy imports and first calls are not the baselines' fault
        loop(with_settings(own, epochs=1, prediction_samples=1), blocks[0][0][:1], *others)

    estimate = training_seconds(recipe, blocks, dataset, device)

    # The sides take turns, so that a machine whose speed drifts treats them alike.
    ours, theirs, rates = 0, dict.fromkeys(loops, 0), []
    for block in blocks:
        rates.append(large_product_rate(device))
        ours += timed(train_block, label, recipe, dataset, block, device)
        rates.append(large_product_rate(device))
        for title, (loop, own) in loops.items():
            count = 2 if name == "mnist-20/si" else 1
            theirs[title] += sum(timed(loop, own, o, *others) for o in block[:count]) / count
    count, rate = sum(map(len, blocks)), sum(rates) / len(rates)
    limit = needed_operations(recipe, blocks, dataset) / rate
    print(f"{name}: {count} sequences, {recipe.learner.epochs} epochs, {ours / count:.3g} s each")
    for title, spent in theirs.items():
        each = spent / len(blocks)
        print(f"    {each / (ours / count):5.2f}× {title} ({each:.3g} s)")
    print(f"    {limit / ours:6.0%} of the limit ({rate / 1e9:.0f} GFLOP/s)")
    print(f"    {estimate / ours:6.0%} of this time is what `forgetscope estimate` expected")


def untrained_probe(device):
    """The time does not depend on the weights."""
    torch.manual_seed(0)
    return Probe(32).to(device).eval().requires_grad_(False)


def time_variational(mnist, device):
    # A tenth of the steps, of the head's steps and of the images.
    probe, fit = untrained_probe(device), VariationalFit(steps=31, head_steps=156)
    data = mnist.train.capped(600)
    rows, labels = unit("3v5").rows(data)
    direct = probe.framed(data.images[rows]), torch.tensor(labels, device=device)
    variational.embed(probe, data.capped(4), [unit("3v5")], VariationalFit(steps=1), 1e-7, "")
    ours = theirs = 0
    for _ in range(2):
        ours += timed(variational.embed, probe, data, [unit("3v5")], fit, 1e-7, "")
        stream = Stream((0,), device)
        theirs += timed(task2vec_oracles.direct_variational, probe, *direct, fit, 1e-7, stream)
    print(f"variational: a tenth of one task, {ours / 2:.3g} s")
    print(f"    {theirs / ours:5.1f}× direct, with a second convolution ({theirs / 2:.3g} s)")


def time_exact(mnist, device):
    data, tasks = mnist.train.capped(400), every_pair(mnist.classes)
    spent = timed(exact.embed, untrained_probe(device), data, tasks, ExactFit(), 1e-7, "")
    print(f"exact: {len(tasks)} tasks at 400 images a class, {spent:.3g} s")


def anywhere(source):
    return str(Path(source).resolve()) if Path(source).exists() else source


def snakemake(folder, cores, *arguments):
    """Returns what it and its jobs used."""
    command = [sys.executable, "-m", "snakemake", *arguments, "--cores", str(cores)]
    options = ["--directory", folder, "--config", f"data_dir={Path('data').resolve()}"]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([*command, *options], cwd=ROOT, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        log.seek(0)
        assert process.returncode == 0, log.read()
    return usage


def time_class_orders(source, device):
    """All that describes 120 class orders of CIFAR-100, once the backbone has run."""
    study = {
        "extends": "split-cifar100",
        "datasets": {"cifar100": {"source": anywhere(source)}},
        "sequences": {"permuted": 0, "extremes": False, "references": None},
    }
    with tempfile.TemporaryDirectory() as folder:
        write_study(Path(folder), study, device=device.type)
        snakemake(folder, 1, "results/mine/cifar100/orders/random-120.csv")
        usage = snakemake(folder, 1, "results/mine/cifar100/sequences.csv")
        seconds, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
        print(f"class-orders: {seconds:.3g} CPU s and at most {gigabytes:.2f} GB")
        for what, r in composed_against_direct(StudyFolder(Path(folder) / "results/mine")).items():
            print(f"    r = {r:.2f} between the {what} of composed and directly embedded tasks")


def composed_against_direct(folder):
    """On the tasks of the first twenty orders."""
    space = space_in(folder, "cifar100", None)
    orders = folder.table("sequences", dataset="cifar100")["sequence"][:20]
    tasks = [task for text in orders for task in space.pool.order(text)]
    composed = space.composer.embeddings(
        np.stack([places_of(t, space.pool.classes) for t in tasks])
    )
    train = Dataset.load(folder.path("images", dataset="cifar100")).capped(400).train
    listed = replace(space.pool, tasks=tasks, cut=())
    direct = SmallProbe(train).embed(train, listed, ExactFit().head_penalty, "")
    measures = {
        "complexities": Embeddings.complexities,
        "distances": lambda own: distance(own.tasks[:-1], own.tasks[1:]),
    }
    return {what: np.corrcoef(f(composed), f(direct))[0, 1] for what, f in measures.items()}


def time_workflow(source, device):
    """mnist-20/si for two seeds through Snakemake: two cores against one, and the start-up."""
    paper = {"datasets": {"cifar10": None, "mnist": {"source": anywhere(source)}}, "seeds": 2}
    settings = dict.fromkeys(["cifar10", "mnist-50", "mnist-256x2"])
    settings["mnist-20"] = {"algorithms": {"vcl": None, "coreset_vcl": None}}
    study = paper | {
        "extends": "paper",
        "sequences": {"extremes": 0, "solo": 0},
        "settings": settings,
    }

    with tempfile.TemporaryDirectory() as folder:
        run = functools.partial(snakemake, folder)

        def job_seconds():
            files = Path(folder).glob("results/mine/benchmarks/train_block/**/*.tsv")
            return [float(path.read_text().splitlines()[1].split()[0]) for path in files]

        # Jobs of one step cost their start-up, and leave the data imported.
        idle = {"train_per_class": 1, "sequences": {"random": 1, "permuted": 1}}
        write_study(
            Path(folder), merge(study, {"settings": {"mnist-20": idle}}), device=device.type
        )
        run(1, "collect_errors")
        start_up = statistics.mean(job_seconds())
        write_study(Path(folder), study, device=device.type)
        run(1, *(f"results/mine/mnist/orders/{name}-120.csv" for name in ("random", "permuted")))
        one, jobs = timed(run, 1, "collect_errors"), job_seconds()
        two = timed(run, 2, "collect_errors", "--forcerun", "train_block")
    print(f"workflow: {len(jobs)} jobs of mnist-20/si, {one:.3g} s with --cores 1")
    print(f"    {one / two:5.2f}× as fast with --cores 2 ({two:.3g} s)")
    print(f"    {start_up:5.1f} s of a job's {statistics.mean(jobs):.3g} s are start-up")


def main():
    embeddings = {"variational": time_variational, "exact": time_exact}
    cases = [*CELLS, *embeddings, "class-orders", "workflow"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(cases)}")
    for name in ("mnist", "cifar10", "cifar100"):
        parser.add_argument(f"--{name}", default=name, help="a source, as in a config")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()}")

    torch.set_num_threads(1)
    device, plan = use_device(options.device), Plan.of(load({"study": "paper"}))
    dataset = functools.cache(lambda name: read_source(getattr(options, name)))
    print(f"One thread, {device_name(device)}, torch {torch.__version__}")
    for name in options.cases or cases:
        if name == "workflow":
            time_workflow(options.mnist, device)
        elif name == "class-orders":
            time_class_orders(options.cifar100, device)
        elif name in embeddings:
            embeddings[name](dataset("mnist"), device)
        else:
            time_cell(name, plan, dataset(plan.cells[tuple(name.split("/"))].dataset), device)


if __name__ == "__main__":
    main()
