"""How much faster is a cell than the other ways to run it? See docs/findings/speed.md.

python tests/benchmark.py [CASE ...] [--device cuda] [--mnist SOURCE] [--banking77 FOLDER] ...
"""

import argparse
import functools
import importlib.util
import resource
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from forgetscope.config.loading import load
from forgetscope.config.methods import OwnLearner
from forgetscope.config.plugins import UserFile
from forgetscope.data.dataset import Dataset
from forgetscope.data.sources import read_source
from forgetscope.planning.cost.cells import blocks_of, training_seconds
from forgetscope.planning.plan import Plan
from forgetscope.runtime.devices import device_name, use_device
from forgetscope.runtime.streams import Stream
from forgetscope.training.class_tasks import ClassTasks
from forgetscope.training.fitting import train_runs
from forgetscope.training.records import Block
from support import (
    analysis_peaks,
    deep_peers,
    language_peer,
    oracles,
    plain_loops,
    timed_stages,
    waits,
)
from support.helpers import printed, write_study
from support.timed_stages import CACHE, anywhere, snakemake, timed


@dataclass(frozen=True)
class Part:
    """How much of a cell is timed, on every side. None is all of it."""

    sequences: int | None = None  # of each set: the first in sorted order, as a block takes them
    epochs: int | None = None
    per_class: tuple[int, int] | None = None  # training and test images


CELLS = {
    "mnist-20/si": Part(),
    "mnist-20/finetune": Part(),
    "mnist-20/ewc": Part(),
    "banking77/replay": Part(),
    "cifar100/replay": Part(),
    "anytime/er": Part(sequences=30),
    "split-mnist/derpp": Part(),
    "mnist-50/si": Part(epochs=2),
    "mnist-256x2/si": Part(sequences=12, epochs=2),
    "mnist-20/vcl": Part(),
    "mnist-20/coreset_vcl": Part(),
    "mnist-50/vcl": Part(sequences=6),
    "mnist-256x2/vcl": Part(sequences=1, epochs=12, per_class=(7000, 100)),
    "cifar10/si": Part(sequences=10, epochs=1, per_class=(256, 4)),
}
THROUGH_THE_WORKFLOW = "mnist-20/si", "banking77/replay"

LINEAR = {"scenario": "class", "network": {"hidden": []}}
REPLAY = {"epochs": 3, "batch_size": 32}
ONLINE = {"optimizer": "sgd", "learning_rate": 0.1, "epochs": 1, "batch_size": 10}
DERPP = {"optimizer": "sgd", "learning_rate": 0.03, "epochs": 1, "batch_size": 10}
DERPP |= {"memory_size": 500, "alpha": 1, "beta": 0.5}
# Beside those of the paper. The sources of the first two come from the command line.
VECTORS = {
    "banking77": {"backbone": "sentence-transformers/all-MiniLM-L6-v2", "train_per_class": 35},
    "cifar100": {
        "backbone": {"name": "timm/resnet18.a1_in1k", "image_size": 96},
        "train_per_class": 100,
    },
}
SETTINGS = {
    "mnist-20": {"algorithms": {"finetune": {}, "ewc": {}}},
    "banking77": LINEAR
    | {"dataset": "banking77", "algorithms": {"replay": REPLAY | {"memory_size": 385}}},
    "cifar100": LINEAR
    | {"dataset": "cifar100", "algorithms": {"replay": REPLAY | {"memory_size": 500}}},
    "anytime": LINEAR
    | {"dataset": "banking77", "evaluate": {"every": 100}, "algorithms": {"er": ONLINE}},
    "split-mnist": {
        "dataset": "split",
        "scenario": "class",
        "network": {"hidden": [100, 100]},
        "sequences": {"random": 0},
        "algorithms": {"derpp": DERPP},
    },
}


def planned(seeding="fresh"):
    """Return a plan of which only the cells are used. The data is read apart from it."""
    orders = {"source": "mnist-sample", "sequences": {"permuted": 0, "length": "all"}}
    datasets = {
        "split": {"source": "mnist-sample", "sequences": {"task_set": "0v1 2v3 4v5 6v7 8v9"}},
        "banking77": orders | {"tasks": {"classes": 7}},
        "cifar100": orders | {"tasks": {"classes": 10}},
    }
    study = {"extends": "paper", "datasets": datasets, "settings": SETTINGS, "seeding": seeding}
    return Plan.of(load({"study": "timed", "studies": {"timed": study}}))


def vectors_of(name, source, classes, device):
    entry = VECTORS[name] | {"source": anywhere(source), "tasks": {"classes": classes}}
    study = {"datasets": {name: entry}, "settings": {name: SETTINGS[name]}}
    write_study(CACHE / name, study, device=device.type)
    snakemake(CACHE.resolve() / name, 1, made := f"results/mine/{name}/images.npz")
    return Dataset.load(CACHE / name / made)


def large_product_rate(device):
    a, b = torch.randn(2, 2048, 2048, device=device)
    return 2 * 2048**3 / min(timed(torch.mm, a, b.T) for _ in range(5))


def needed_operations(recipe, blocks, dataset):
    """Count the dense products' operations in fitting and testing each prefix once a seed."""
    learner = recipe.learner
    trunk = oracles.plain_trunk(recipe.network, dataset.image_shape).eval()
    x, layers = torch.zeros(1, *dataset.image_shape), []
    for module in trunk:
        x = module(x)
        if hasattr(module, "weight"):
            layers.append(2 * x.numel() * module.weight[0].numel())
    bayesian, held = learner.method.endswith("vcl"), getattr(learner, "coreset_size", 0)
    size = functools.cache(lambda task, kind: len(task.rows(getattr(dataset, kind))[0]))
    total = 0
    apart = [[sequence] for block in blocks for sequence in block]
    for block in apart if recipe.seeding == "fresh" else blocks:
        for prefix in {sequence[:end] for sequence in block for end in range(1, len(sequence) + 1)}:
            units = len(dataset.classes) if learner.method == "derpp" else prefix[-1].outputs
            first, *rest = *layers, 2 * units * x.numel()
            step = 2 * first + 3 * sum(rest)  # no gradient is needed for the inputs
            images = size(prefix[-1], "train")
            passes = {"replay": 1 + (len(prefix) > 1), "derpp": 3}.get(learner.method, 1 + bayesian)
            total += learner.epochs * passes * step * (images - held + held * len(prefix))
            total += learner.epochs * step * images * (bayesian and len(prefix) == 1)
            test = (
                2 * (first + learner.prediction_samples * sum(rest))
                if bayesian
                else first + sum(rest)
            )
            total += test * sum(size(task, "test") for task in prefix)
    return total


def train(block, recipes, dataset, orders, device):
    return list(train_runs(block, recipes, dataset, orders, device.type))


def with_settings(recipe, **changes):
    return recipe.model_copy(update={"learner": recipe.learner.model_copy(update=changes)})


def baselines(name, recipe, device):
    method = recipe.learner.method
    if method.endswith("vcl"):
        loops = {"plain loop, local": (oracles.plain_errors, recipe)}
        if name.startswith("mnist-20"):
            original = with_settings(recipe, sampling="weights")
            loops["plain loop, 10 weight samples"] = oracles.plain_errors, original
        return loops
    loops = {
        "plain loop": (oracles.plain_errors if method == "si" else plain_loops.loop_errors, recipe)
    }
    if (name == "mnist-20/si" or method == "replay") and device.type == "cpu":
        if importlib.util.find_spec("avalanche"):
            from support.avalanche_baseline import LOOPS

            loops |= {title: (loop, recipe) for title, loop in LOOPS[method].items()}
        else:
            print('(Avalanche is left out: pip install ".[benchmark]")')
    return loops


def time_tutorial(plan, dataset, device):
    """Time its method as it is printed and the built-in one, in turns on the same 24 orders."""
    cell = plan.cells["split-mnist", "derpp"]
    block = blocks_of(plan, cell, dataset, ["permuted"])[0][:24]
    label, dataset = (
        Block(**cell.names, dataset="", set="random", seed=0, part=0),
        dataset.capped(1000),
    )
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "mine.py")).write_text(printed("tutorial.md", "dark.py"))
        own = OwnLearner(plugin=UserFile.named(str(file)), settings=DERPP)
        recipes = cell.recipe, cell.recipe.model_copy(update={"learner": own})
        turns = [
            [timed(train, label, [r], dataset, block, device) for r in recipes] for _ in range(3)
        ]
    ours, theirs = map(sum, zip(*turns[1:], strict=True))  # the first turn compiles
    print(f"tutorial: {ours / theirs:.0%} of the speed of the built-in derpp")


def time_tuning(plan, dataset, device):
    """Time twelve candidates of DER++ on five orders, in common stacks and then apart."""
    cell = plan.cells["split-mnist", "derpp"]
    block = blocks_of(plan, cell, dataset, ["permuted"])[0][::24]
    label = Block(**cell.names, dataset="", set="tuning", seed=0, part=0)
    recipes = cell.recipe.varied(
        {"learning_rate": [0.003, 0.01, 0.03, 0.1], "alpha": [0.1, 0.3, 1]}
    )

    data = dataset.capped(600).for_validation()

    def seconds(*groups):
        return sum(timed(train, label, group, data, block, device) for group in groups)

    seconds(recipes[:1])  # compiles
    together, apart = seconds(recipes), seconds(*([one] for one in recipes))
    print(f"tuning: {together:.1f} s, {apart / together:.1f}× a candidate at a time")


def time_cell(name, plan, dataset, device):
    part, cell = CELLS[name], plan.cells[tuple(name.split("/"))]
    recipe = with_settings(cell.recipe, epochs=part.epochs or cell.recipe.learner.epochs)
    if part.per_class:
        fitted, tested = part.per_class
        dataset = replace(dataset.capped(fitted), test=dataset.test.capped(tested))
    sizes = {kind: cell.sizes[kind] for kind in ("random", "permuted") if kind in cell.sizes}
    whole_sets = cell.model_copy(update={"sizes": sizes, "block_size": None})
    blocks = [
        block[: part.sequences] for block in blocks_of(plan, whole_sets, dataset, whole_sets.sizes)
    ]
    label = Block(**cell.names, dataset=cell.dataset, set="random", seed=0, part=0)
    loops, others = (
        baselines(name, recipe, device),
        (ClassTasks(dataset, device), Stream((0,), device)),
    )
    for (
        loop,
        variant,
    ) in loops.values():  # lazy imports and first calls are not the baselines' fault
        loop(with_settings(variant, epochs=1, prediction_samples=1), blocks[0][0][:2], *others)

    train(label, [with_settings(recipe, epochs=1)], dataset, [blocks[0][0][:2]], device)  # compiles
    estimate = training_seconds(recipe, blocks, dataset, device)

    # The sides take turns, so that a machine whose speed drifts treats them alike.
    ours, theirs, rates = 0, dict.fromkeys(loops, 0), []
    for block in blocks:
        rates.append(large_product_rate(device))
        ours += timed(train, label, [recipe], dataset, block, device)
        rates.append(large_product_rate(device))
        for title, (loop, variant) in loops.items():
            count = 8 if recipe.learner.method in ("replay", "er") else 1 if "vcl" in name else 2
            theirs[title] += sum(timed(loop, variant, o, *others) for o in block[:count]) / count
    count, rate = sum(map(len, blocks)), sum(rates) / len(rates)
    limit = needed_operations(recipe, blocks, dataset) / rate
    print(f"{name}: {count} sequences, {recipe.learner.epochs} epochs, {ours / count:.3g} s each")
    for title, spent in theirs.items():
        each = spent / len(blocks)
        print(f"    {each / (ours / count):5.2f}× {title} ({each:.3g} s)")
    if name in THROUGH_THE_WORKFLOW:
        whole = timed_stages.workflow_seconds(recipe, dataset, sizes, device)
        ratios = (f"{spent / len(blocks) / whole:.1f}× {title}" for title, spent in theirs.items())
        print(f"    {whole:.3g} s through the workflow: {', '.join(ratios)}")
    if not recipe.evaluate.every:
        print(f"    {limit / ours:6.0%} of the limit ({rate / 1e9:.0f} GFLOP/s)")
    print(f"    {estimate / ours:6.0%} of this time is what `forgetscope estimate` expected")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"    {peak:6.2f} GB is the most that this process has held, with the other loops",
        flush=True,
    )


def main():
    embeddings = {"variational": timed_stages.time_variational, "exact": timed_stages.time_exact}
    cases = [*CELLS, "tutorial", "tuning", *embeddings, "class-orders", "analysis"]
    cases += [*deep_peers.CASES, "t5/lora", *waits.CASES]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(cases)}")
    for name in ("mnist", "cifar10", "cifar100"):
        parser.add_argument(f"--{name}", default=name, help="a source; by default it is downloaded")
    parser.epilog = "With `--cifar100 noise`, the deep cases take random images and weights."
    parser.add_argument("--banking77", help="its folder; without it that case is left out")
    parser.add_argument("--olora", help="O-LoRA's CL_Benchmark; without it t5/lora is left out")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--precision", default="float32", choices=["float32", "bfloat16"])
    parser.add_argument("--seeding", default="fresh", choices=["fresh", "shared"])
    parser.add_argument("--against", help="an earlier checkout, for the cases wait/…")
    parser.add_argument("--keep", help="a new folder in which those leave their studies")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()}")

    torch.set_num_threads(1)
    device, plan = use_device(options.device), planned(options.seeding)
    dataset = functools.cache(lambda name: read_source(getattr(options, name)))
    print(f"One thread, {device_name(device)}, torch {torch.__version__}, {options.seeding} seeds")
    for name in options.cases or cases:
        if name in waits.CASES:
            waits.time_waits(name, options.against, options.keep)
        elif name in deep_peers.CASES:
            images = None if options.cifar100 == "noise" else dataset("cifar100")
            deep_peers.time_deep(name, images, device, options.precision)
        elif name == "t5/lora":
            if options.olora:
                language_peer.time_t5(options.olora, device, options.precision)
        elif name == "analysis":
            analysis_peaks.measure_peaks()
        elif name == "class-orders":
            timed_stages.time_class_orders(options.cifar100, device)
        elif name in embeddings:
            embeddings[name](dataset("mnist"), device)
        elif name in ("tutorial", "tuning"):
            (time_tutorial if name == "tutorial" else time_tuning)(plan, dataset("mnist"), device)
        elif (key := plan.cells[tuple(name.split("/"))].dataset) not in VECTORS:
            time_cell(name, plan, dataset("mnist" if key == "split" else key), device)
        elif source := getattr(options, key):
            [classes] = plan.study.datasets[key].tasks.classes
            cap = None if name == "anytime/er" else VECTORS[key]["train_per_class"]
            time_cell(name, plan, vectors_of(key, source, classes, device).capped(cap), device)


if __name__ == "__main__":
    main()
