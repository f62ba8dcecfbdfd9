"""From what a reader found to a dataset: choose the classes, resize, and split."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from forgetscope.config.datasets import LARGEST_SIDE, Reading
from forgetscope.config.study import natural_key
from forgetscope.core.errors import UserError, suggest
from forgetscope.core.progress import Progress, log
from forgetscope.core.spreadsheets import plain_name
from forgetscope.data import limits
from forgetscope.data.dataset import Dataset, Split
from forgetscope.data.examples import Example, Found
from forgetscope.data.pictures import fitted

FEWEST_TRAINING_IMAGES = 2
SIZE_SAMPLE, SIZE_OF_THE_MIXED = 64, (32, 32)


class TooLargeError(UserError):
    """The images need a `resize`."""


def assemble(found: Found, options: Reading) -> Dataset:
    present = {example.label for example in found.examples}
    numbers = found.numbers or _number_classes(present)
    chosen = _choose({name: numbers[name] for name in present}, options.classes)
    examples = [example for example in found.examples if example.label in chosen]
    has_split = any(example.is_test for example in found.examples)
    _check_sizes(examples, chosen, has_split)

    size = options.size or _usual_size(examples)
    if len(examples) * math.prod(size) * 3 > limits.DECODED_BYTES:
        raise TooLargeError(
            f"{len(examples):,} images of {size[1]}×{size[0]} would take over "
            f"{limits.DECODED_BYTES >> 30} GiB. Choose a smaller resize, or fewer classes."
        )
    images = _decode(examples, size, quietly=bool(options.size))
    labels = np.array([numbers[example.label] for example in examples], dtype=np.int64)

    # Ordered by a hash of the pixels: a fair shuffle that no format, name or row order changes.
    salt = str(options.seed).encode()
    hashes = [hashlib.blake2b(image, digest_size=16, key=salt).digest() for image in images]
    order = np.array(sorted(range(len(hashes)), key=lambda row: (hashes[row], labels[row])))
    is_test = np.array([examples[row].is_test for row in order])
    if not has_split:
        for number in np.unique(labels):
            own = np.flatnonzero(labels[order] == number)
            count = round(options.test_fraction * len(own))
            is_test[own[: np.clip(count, 1, len(own) - FEWEST_TRAINING_IMAGES)]] = True
    train, test = order[~is_test], order[is_test]

    seen = {hashes[row]: row for row in train}
    if twins := [(row, seen[hashes[row]]) for row in test if hashes[row] in seen]:
        log.warning(
            f"Warning: {len(twins)} test images also occur among the training images, such as "
            + " and ".join(examples[row].place for row in twins[0])
        )
    classes = {numbers[name]: name for name in sorted(chosen, key=numbers.__getitem__)}
    whole = Split(images, labels)
    return Dataset(classes, whole.take(train), whole.take(test))


def _number_classes(names: Collection[str]) -> dict[str, int]:
    """Classes named by numbers keep them, so that the task 1v10 means what it says."""
    ordered = sorted(names, key=lambda name: (natural_key(name.casefold()), name))
    are_numbers = all(name.isdecimal() and len(name) < 10 for name in names)
    if are_numbers and len(set(map(int, names))) == len(names):
        return {name: int(name) for name in ordered}
    return {name: position for position, name in enumerate(ordered)}


def _choose(numbers: dict[str, int], asked: Sequence[str]) -> set[str]:
    names = {str(number): name for name, number in numbers.items()} | {n: n for n in numbers}
    for name in map(plain_name, asked):
        if name not in names:
            raise UserError(
                f"classes: there is no class '{name}'. {suggest(name, sorted(numbers))}"
            )
    chosen = {names[plain_name(name)] for name in asked} or set(numbers)
    if len(chosen) > limits.CLASSES:
        raise UserError(
            f"there are {len(chosen):,} classes, and the limit is {limits.CLASSES:,}. "
            "Are these the right labels? If so, choose some with `classes`."
        )
    if len(chosen) < 2:
        raise UserError(f"a task needs two classes, but the only one is {sorted(chosen)}.")
    spellings = Counter(name.casefold() for name in chosen)
    if alike := sorted(name for name in chosen if spellings[name.casefold()] > 1):
        log.warning(f"Warning: these are taken for different classes: {', '.join(alike[:6])}")
    return chosen


def _check_sizes(examples: Sequence[Example], classes: Collection[str], has_split: bool) -> None:
    counts = Counter((example.label, example.is_test) for example in examples)
    fewest = FEWEST_TRAINING_IMAGES + (not has_split)
    first_places = {example.label: example.place for example in reversed(examples)}
    for name in sorted(classes):
        fix = f"(see {first_places[name]}). Add some, or leave it out with `classes`."
        if has_split and not counts[name, True]:
            raise UserError(f"class '{name}' has no test images {fix}")
        if counts[name, False] < fewest:
            kind = "training images" if has_split else "images"
            raise UserError(
                f"class '{name}' has {counts[name, False]} {kind}, but needs {fewest} {fix}"
            )


def _usual_size(examples: Sequence[Example]) -> tuple[int, int]:
    sample = examples[:: max(1, len(examples) // SIZE_SAMPLE)]
    [((height, width), count)] = Counter(e.pixels().shape[:2] for e in sample).most_common(1)
    if count <= len(sample) / 2:
        return SIZE_OF_THE_MIXED
    if max(height, width) > LARGEST_SIDE:
        raise TooLargeError(
            f"the images are {width}×{height}, and the learners take at most {LARGEST_SIDE} pixels "
            "a side. Give the dataset a smaller size, as in resize: 32."
        )
    return height, width


def _decode(examples: Sequence[Example], size: tuple[int, int], quietly: bool) -> np.ndarray:
    progress, images, resized = Progress("reading", len(examples), "images"), [], []
    for example in examples:
        pixels = example.pixels()
        if pixels.shape[:2] != size:
            resized.append(example.place)
        images.append(fitted(pixels, size))
        progress.advance()
    if resized and not quietly:
        log.warning(f"Resized {len(resized)} images to {size[1]}×{size[0]}, such as {resized[0]}")
    stacked = np.empty((len(images), max(image.shape[2] for image in images), *size), np.uint8)
    for row, image in enumerate(images):
        stacked[row] = image.transpose(2, 0, 1)
    return stacked
