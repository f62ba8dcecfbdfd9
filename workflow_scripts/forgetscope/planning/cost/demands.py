"""The memory and time that a job asks a cluster for.

They follow from counts of values and multiplications, at rates well below those of a recent core.
A job that outgrows them is retried with more, and goes on from its checkpoint.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from forgetscope.config.claims import ARMS, CONTROLS
from forgetscope.config.networks import DeepNetwork, NetworkSettings, OwnNetwork, PretrainedNetwork
from forgetscope.config.schema import Config, ProbeSettings
from forgetscope.config.sets import SETS, Length
from forgetscope.config.study import Cell, Recipe
from forgetscope.data.dataset import Outline
from forgetscope.models.architecture import RESNETS, Architecture, work_of
from forgetscope.planning.cost.streams import Factors
from forgetscope.properties.task2vec.features import uses_small_probe
from forgetscope.tasks.pool import Pool

START_MB, CUDA_MB, START_MINUTES = 1500, 3000, 10
CORE_RATE, GPU_RATE = 5e9, 2e11  # multiplications a second
STEP_SECONDS = 1e-3
SECONDS_A_PAIR = 0.01  # of tasks, for their properties under all relabellings
# ResNet-18's, for each pixel of an image
PROBE_MULTIPLICATIONS, PROBE_ACTIVATIONS = 36_000, 150
SMALL_HEAD_MULTIPLICATIONS = 50_000  # for each example, in the small probe's fit of a task
UNLISTED_TASKS = 2000  # a guess at a set of single tasks from class orders
MOST_WAITING_MODELS = 512  # for their tests, in the engine
COPIES, PASSES = 3, 2  # of the weights in a model's state, and of an example through the network
MOST_MAPPED_BYTES, MEMO_BYTES = 4 * 10**9, 2 * 10**9
UNKNOWN_DATASET = Outline(
    classes={}, train_sizes=[5000] * 10, test_size=10_000, image_shape=(3, 32, 32)
)


@dataclass(frozen=True)
class Demand:
    bytes: float
    multiplications: float
    steps: float = 0
    is_small: bool = False  # so that `device: auto` leaves it on the CPU

    def gpus(self, config: Config) -> int:
        return int(config.device != "cpu" and not (self.is_small and config.device == "auto"))

    def megabytes(self, config: Config, attempt: int) -> int:
        first = START_MB + CUDA_MB * self.gpus(config) + self.bytes / 1e6
        return math.ceil(first * (attempt + 1) / 2)

    def minutes(self, config: Config, attempt: int) -> int:
        first = START_MINUTES + self.seconds(config) / 60
        return min(math.ceil(first * 2 ** (attempt - 1)), config.max_job_minutes)

    def seconds(self, config: Config | None = None) -> float:
        """Return its time on the config's device, or else on one core."""
        rate = GPU_RATE if config and self.gpus(config) else CORE_RATE
        return self.multiplications / rate + self.steps * STEP_SECONDS

    def times(self, count: int) -> "Demand":
        """Return the demand of doing this several times in a row."""
        return replace(self, multiplications=count * self.multiplications, steps=count * self.steps)


def outline_in(images: Path, guess: Outline | None = None) -> Outline:
    """Return a dataset's outline, or a guess until it can be read.

    Snakemake asks for a job's resources again once its inputs are there.
    """
    with suppress(Exception):  # the job that reads them says what is wrong
        return Outline.load(images)
    return guess or UNKNOWN_DATASET


def of_probe(
    data: Mapping[str, Outline], settings: ProbeSettings, train_per_class: Mapping[str, int | None]
) -> Demand:
    data = {name: outline for name, outline in data.items() if outline.kind == "images"}
    images = sum(sum(outline.sizes_under(train_per_class[name])) for name, outline in data.items())
    pixels = settings.image_size**2
    working = 6 * images + 4 * PROBE_ACTIVATIONS * max(settings.batch_size, 256)
    return Demand(
        sum(map(_stored, data.values())) + working * pixels,
        3 * PROBE_MULTIPLICATIONS * pixels * images * settings.epochs,
    )


def of_embedding(data: Outline, image_size: int, settings: Mapping[str, Any]) -> Demand:
    sizes, pixels = data.sizes_under(settings["samples_per_class"]), image_size**2
    tasks, fit = _listed(data), settings["fit"]
    if uses_small_probe(data):
        resnet = 2 * PROBE_MULTIPLICATIONS * pixels * sum(sizes) * (data.kind == "images")
        vectors = 24 * sum(sizes) * math.prod(data.image_shape)  # three copies, in float64
        heads = SMALL_HEAD_MULTIPLICATIONS * tasks * sum(sizes[-2:])
        return Demand(
            vectors + 2000 * tasks + 2048 * PROBE_ACTIVATIONS * pixels, resnet + heads, tasks
        )
    passes = tasks * sum(sizes[-2:]) * (_widest(data) - 1)
    if settings["estimator"] == "variational":
        passes += tasks * fit.steps * fit.batch_size
    # The exact estimator holds, for each image, a product of every two positions.
    working = 3 * sum(sizes) * pixels + 256 * (PROBE_ACTIVATIONS * pixels + pixels**2 / 8)
    return Demand(_stored(data) + 2 * working, 3 * PROBE_MULTIPLICATIONS * pixels * passes)


def seconds_to_describe(data: Outline, sizes: Mapping[str, int | None]) -> float:
    """Return the time for the properties of class orders. Listed tasks take next to none."""
    if not data.cut:
        return 0
    pairs = len(data.cut) ** 2 * (sizes.get("random") or sizes.get("imported") or 1)
    return pairs * SECONDS_A_PAIR


def of_cell(data: Outline, cell: Cell, set_name: str, size: int | None, length: Length) -> Demand:
    """Return the demand of one seed on `size` sequences of a set, or on all that it has."""
    tasks = len(data.cut) if data.cut else _listed(data)
    fits = SETS[set_name].fits(tasks if length == "all" else length, 2 if data.cut else tasks)
    if set_name == "contrasts":
        size = cell.sizes[set_name] * (len(ARMS) + len(CONTROLS))
    runs = size or (UNLISTED_TASKS if data.cut else tasks)
    runs *= math.prod(map(len, cell.tune.values())) if set_name == "tuning" else 1
    [largest] = cell.recipe.varied({key: values[-1:] for key, values in cell.tune.items()})
    return of_training(data, largest, runs, fits)


def of_training(data: Outline, recipe: Recipe, runs: int, fits: int) -> Demand:
    """Return a guess that is alike for all methods. `fits` is for each of the `runs`."""
    settings, pixels, network = dict(recipe.learner), math.prod(data.image_shape), recipe.network
    settings |= settings.get("settings", {})  # of a user's class
    images = sum(data.sizes_under(recipe.train_per_class)[-_widest(data) :])
    more = Factors.of(recipe, len(data.train_sizes), images)
    passes = runs * fits * recipe.training.steps_per_batch * max(1, more.fits)
    if isinstance(network, DeepNetwork):
        tests = runs * fits**2 * more.tests
        return _of_a_deep_network(data, recipe, settings, passes * images, tests)
    if isinstance(network, OwnNetwork):
        network = NetworkSettings(kind="cnn" if data.kind == "images" else "mlp")
    trunk, batch = Architecture.of(network, data.image_shape), _count(settings, "batch_size", 64)
    heads = trunk.features * max(len(data.train_sizes), fits * _widest(data))
    state = COPIES * (sum(map(math.prod, trunk.shapes)) + heads)
    state += _count(settings, "memory_size", 0) * (6 + len(data.train_sizes))
    # A method that takes no steps solves for a square matrix, one model at a time.
    square = 0 if recipe.method.descends else _count(settings, "units", pixels) ** 2
    working = 4 * images * pixels + 6 * trunk.units * max(batch, 256) + 5 * square
    values = state * (min(runs, MOST_WAITING_MODELS) + 64) + working
    tested = runs * fits * (more.tests - 1) * data.test_size * (trunk.multiplications + heads)
    epochs = passes * _count(settings, "epochs", 10 if recipe.method.descends else 1)
    return Demand(
        _stored(data) + 6 * values,  # four bytes each, and room to fragment
        (3 * PASSES * (trunk.multiplications + heads) + square) * images * epochs + tested,
        epochs * math.ceil(images / batch),
        is_small=work_of(recipe, data.image_shape) == "small",
    )


def of_frozen_features(data: Outline, network: PretrainedNetwork, cap: int | None) -> Demand:
    weights, multiplications, _ = _size_of(network, data)
    images = sum(data.sizes_under(cap)) + data.test_size
    return Demand(_stored(data) + 12 * weights + 10_000 * images, multiplications * images)


def _of_a_deep_network(
    data: Outline, recipe: Recipe, settings: Mapping[str, Any], images: float, tests: float
) -> Demand:
    """Return the demand of learning so many `images` in all, and of `tests` on a task each."""
    assert isinstance(recipe.network, DeepNetwork)
    weights, multiplications, activations = _size_of(recipe.network, data)
    training, square = recipe.training, _count(settings, "units", 768) ** 2
    if not recipe.trains_weights:
        return Demand(_stored(data) + MEMO_BYTES + 30 * square, square * images)
    epochs = max(_count(settings, "epochs", training.epochs or 20), training.first_task.epochs or 0)
    batch = PASSES * _count(settings, "batch_size", training.batch_size or 128)
    values = 12 * weights + batch * activations + 8 * square
    tested = tests * data.test_size * _widest(data) / len(data.train_sizes)
    work = multiplications * (3 * PASSES * images * epochs + tested)
    return Demand(_stored(data) + MEMO_BYTES + 4 * values, work, images * epochs / batch)


def _size_of(network: DeepNetwork, data: Outline) -> tuple[float, float, float]:
    """Return about how many weights it has, and its multiplications and values for one image."""
    if isinstance(network, PretrainedNetwork):  # only loading would tell, so these are ViT-B's
        pixels = (network.image_size or 224) ** 2  # which cost as much as a text of 200 tokens
        return 86e6, 350_000 * pixels, 650 * pixels
    (widths, depth), pixels = RESNETS[network.kind], math.prod(data.image_shape[1:])
    stage = 18 * widths[0] ** 2 * depth
    return (
        4 ** len(widths) * stage / 3,
        stage * len(widths) * pixels,
        12 * widths[0] * depth * pixels,
    )


def _count(settings: Mapping[str, Any], key: str, default: int) -> int:
    return value if isinstance(value := settings.get(key), int) and value > 0 else default


def _listed(data: Outline) -> int:
    """Return how many tasks are embedded."""
    return len(data.tasks) if data.tasks else math.comb(len(data.train_sizes), 2)


def _widest(data: Outline) -> int:
    """Return the most classes in a task."""
    named = Pool.of(data).tasks if data.tasks else []
    return max([2, *(data.cut or []), *(len(task.classes) for task in named)])


def _stored(data: Outline) -> int:
    """Return the mapped dataset's bytes, up to where the system can drop and reread pages."""
    values = (sum(data.train_sizes) + data.test_size) * math.prod(data.image_shape)
    return min(values * (1 if data.kind == "images" else 4), MOST_MAPPED_BYTES)
