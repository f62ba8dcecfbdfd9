"""The benchmark's cases for Task2Vec, and a cell's time through the workflow."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from forgetscope.config.schema import ExactFit, VariationalFit
from forgetscope.core.paths import StudyFolder
from forgetscope.data.dataset import Dataset
from forgetscope.properties.description import space_in
from forgetscope.properties.task2vec import exact, variational
from forgetscope.properties.task2vec.composition import places_of
from forgetscope.properties.task2vec.distance import Embeddings, distance
from forgetscope.properties.task2vec.probe import Probe
from forgetscope.properties.task2vec.small_probe import SmallProbe
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.pool import every_pair
from support import task2vec_oracles
from support.helpers import ROOT, unit, write_study
from support.workflows import FORGETSCOPE, output_of

CACHE = Path("data/benchmark")  # a backbone takes minutes, so its vectors are kept


def timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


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
    write_study(folder := CACHE.resolve() / "cifar100", study, device=device.type)
    snakemake(folder, 1, "results/mine/cifar100/orders/random-120.csv")
    usage = snakemake(folder, 1, "results/mine/cifar100/sequences.csv", "--forcerun", "embed_tasks")
    seconds, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(f"class-orders: {seconds:.3g} CPU s and at most {gigabytes:.2f} GB")
    for what, r in composed_against_direct(StudyFolder(folder / "results/mine")).items():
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


def workflow_seconds(recipe, dataset, sizes, device):
    """Return the seconds for each run of a cell in a whole `forgetscope run` on one core.

    They include starting, planning, reading the data and writing the measures. There are two seeds.
    """
    with tempfile.TemporaryDirectory() as folder:
        splits = {"train": dataset.train, "test": dataset.test}
        arrays = {f"x_{name}": np.asarray(split.images) for name, split in splits.items()}
        np.savez(
            Path(folder, "data.npz"), **arrays, **{f"y_{n}": s.labels for n, s in splits.items()}
        )
        data = {"source": "data.npz", "kind": dataset.kind}
        data |= {"tasks": {"classes": dataset.cut[0]}} if dataset.cut else {}
        setting = {"dataset": "data", "scenario": recipe.scenario}
        setting["network"] = {"hidden": recipe.network.hidden}
        setting["algorithms"] = {"timed": recipe.learner.model_dump(exclude_none=True)}
        sequences = {"permuted": 0, "extremes": False, "solo": False} | sizes
        study = {"datasets": {"data": data}, "sequences": sequences, "settings": {"a": setting}}
        write_study(
            Path(folder), study | {"seeds": 2, "seeding": recipe.seeding}, device=device.type
        )
        words = [*FORGETSCOPE, "run", "results/mine/measures.csv", "--cores", "1"]
        spent = timed(lambda: output_of(words, cwd=folder))
        return spent / len(StudyFolder(Path(folder, "results/mine")).table("measures"))
