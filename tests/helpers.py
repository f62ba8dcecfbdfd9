import os
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from forgetscope.analysis.correlation import correlation_table
from forgetscope.analysis.hardness import curve_table, error_table, hardness_table
from forgetscope.config.study import Recipe
from forgetscope.data.cut_sample import write_idx
from forgetscope.data.dataset import Dataset, Split
from forgetscope.data.tasks import unit_tasks
from forgetscope.figures.style import Tables
from forgetscope.learners.registry import build_learner
from forgetscope.sequences.description import sequence_table
from forgetscope.sequences.properties import TaskSpace
from forgetscope.sequences.sets import extremes_set, orders_table, permuted_set, random_set
from forgetscope.streams import Stream
from forgetscope.task2vec.distance import Embeddings
from forgetscope.training.feed import Feed
from forgetscope.training.records import Record

ROOT = Path(__file__).parents[1]
CPU = torch.device("cpu")
# A folder that holds mnist/ (IDX files) and cifar10-jpeg.tar.gz (class folders).
FULL_DATA = Path(os.environ.get("FORGETSCOPE_TEST_DATA", ROOT.parent / "shared" / "data"))

needs_full_data = pytest.mark.skipif(
    not FULL_DATA.is_dir(), reason="set FORGETSCOPE_TEST_DATA to a folder of the full datasets"
)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def recipe(method, hidden=(12,), kind="mlp", **settings):
    return Recipe(network={"kind": kind, "hidden": hidden}, learner={"method": method, **settings})


def set_up(recipe, dataset, seed=0, dtype=torch.float64, device=CPU):
    stream = Stream((seed,), device, dtype)
    return build_learner(recipe, dataset.image_shape, stream), Feed(dataset, device, dtype), stream


def noise_dataset(classes=4, shape=(1, 6, 6), train=12, test=4):
    rng = np.random.default_rng(0)

    def split(size):
        images = rng.integers(0, 256, (classes * size, *shape), dtype=np.uint8)
        return Split(images, np.arange(classes).repeat(size))

    return Dataset({number: str(number) for number in range(classes)}, split(train), split(test))


def coarse(dataset):
    """Every other row and column: convolutions in float64 are slow."""
    train, test = (
        Split(images[..., ::2, ::2].copy(), labels)
        for images, labels in (dataset.train, dataset.test)
    )
    return Dataset(dataset.classes, train, test)


def write_class_folders(dataset, folder, suffix=".png"):
    for kind, split in (("train", dataset.train), ("test", dataset.test)):
        for index, (image, label) in enumerate(zip(*split, strict=True)):
            path = folder / kind / dataset.classes[label] / f"{index:04}{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.transpose(1, 2, 0).squeeze()).save(path)
    return folder


def write_idx_folder(dataset, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, (images, labels) in (("train", dataset.train), ("t10k", dataset.test)):
        write_idx(images[:, 0], folder / f"{name}-images-idx3-ubyte.gz")
        write_idx(labels, folder / f"{name}-labels-idx1-ubyte.gz")
    return folder


def assert_same_dataset(first, second):
    assert first.classes == second.classes
    for ours, theirs in zip(
        (*first.train, *first.test), (*second.train, *second.test), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def record(matrices, **block):
    named = {"setting": "a", "algorithm": "si", "dataset": "digits", "set": "random", "seed": 0}
    runs = [{"tasks": name.split(), "errors": errors} for name, errors in matrices.items()]
    return Record(**named | block, part=0, settings={}, versions={}, device="cpu", sequences=runs)


def made_up_study(slopes):
    """Tables in which each cell's errors follow the tasks' complexity with its slope."""
    rng, classes = np.random.default_rng(0), {number: str(number) for number in range(10)}
    tasks = unit_tasks(classes)
    space = TaskSpace(tasks, Embeddings(*rng.lognormal(size=(2, 45, 20))))
    sets = {
        "random": random_set(classes, 40, 5, 0),
        "permuted": permuted_set(classes, 20, 5, 0, [], []),
        "extremes": extremes_set(classes, 5, {task: space.complexity(task) for task in tasks}),
    }

    def matrix(order, slope):
        levels = [0.45 + 0.5 * slope * space.complexity(task) for task in order]
        return [list(rng.normal(levels[: step + 1], 0.03)) for step in range(len(order))]

    errors = error_table(
        record(
            {" ".join(order): matrix(order, slope) for order in orders},
            setting=setting,
            algorithm=algorithm,
            set=name,
            seed=seed,
        )
        for setting, algorithms in slopes.items()
        for algorithm, slope in algorithms.items()
        for name, orders in sets.items()
        for seed in range(2)
    )
    orders = {name: orders_table(own) for name, own in sets.items()}
    hardness, sequences = hardness_table(errors), {"digits": sequence_table(orders, {"": space})}
    correlations = correlation_table(hardness, sequences)
    return Tables(hardness, correlations, curve_table(errors), sequences), space


def write_study(folder, study, **top):
    folder.mkdir(parents=True, exist_ok=True)
    config = {"study": "mine", "studies": {"mine": study}} | top
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
