"""Which of the examples that a reader found are used, and how they are shuffled and split."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from forgetscope.config.datasets import Kind, Reading
from forgetscope.config.study import natural_key
from forgetscope.core.errors import UserError, suggest
from forgetscope.core.progress import log
from forgetscope.core.spreadsheets import plain_name
from forgetscope.data import limits
from forgetscope.data.copies import set_aside
from forgetscope.data.dataset import NOUNS, Dataset, Split
from forgetscope.data.domains import with_domains
from forgetscope.data.examples import SPLIT_WORD, Example, Found
from forgetscope.data.labels import MISSING, left_out, may_be_mark
from forgetscope.data.on_disk import Array, spooled
from forgetscope.data.ranges import in_8_bits
from forgetscope.data.unclear import UnclearError

FEWEST_TRAINING_EXAMPLES = 2
TINY_CLASS, UNEQUAL = 10, 10  # examples; times as many as another class


@dataclass(frozen=True)
class Selection:
    """This holds the examples of the chosen classes, none of them decoded yet."""

    examples: Sequence[Example]
    classes: dict[int, str]
    kind: Kind
    options: Reading  # with the roles that a table's columns were taken to have

    @classmethod
    def of(cls, found: Found, options: Reading) -> Self:
        if options.kind not in (None, found.kind):
            raise UserError(f"it holds {found.kind}, but `kind` says {options.kind}.")
        if options.resize and found.kind != "images":
            raise UserError(
                f"it holds {found.kind}, which cannot be resized. Remove `resize`, or if these "
                "are flat rows of pixels, add kind: images."
            )
        if options.value_range and found.kind != "images":
            raise UserError(f"it holds {found.kind}, but value_range is for images. Remove it.")
        found = found._replace(examples=_labelled(found, options))
        present = {example.label for example in found.examples}
        if len(present) > 1 and all(map(SPLIT_WORD.fullmatch, present)):
            raise UserError(
                f"the only labels are {' and '.join(sorted(present))}, which name splits. No "
                "column or folder holds the classes: add a column label, or a folder for each."
            )
        numbers = found.numbers or _number_classes(present)
        classes = choose_classes({name: numbers[name] for name in present}, options.classes)
        chosen = set(classes.values())
        examples = [example for example in found.examples if example.label in chosen]
        if options.by_domain:
            examples, classes = with_domains(examples, classes, FEWEST_TRAINING_EXAMPLES)
            chosen = set(classes.values())
        has_split = any(example.is_test for example in found.examples)
        _check_sizes(examples, chosen, has_split, NOUNS[found.kind])
        drawn = f". It has no test split, so {options.test_fraction:.0%} of each class is set aside"
        log.warning(
            f"Read {len(examples):,} {NOUNS[found.kind]} from {found.how}{drawn * (not has_split)}"
        )
        _warn_of_sizes(examples, NOUNS[found.kind])
        if not found.is_scaled:
            examples = in_8_bits(examples, options.value_range)
        settled = options.model_copy(update={"columns": found.columns or options.columns})
        return cls(examples, classes, found.kind, settled)

    def hash_of(self, content: bytes) -> bytes:
        """Return the key of a fair shuffle, which no format, name or row order changes."""
        return hashlib.blake2b(
            content, digest_size=16, key=str(self.options.seed).encode()
        ).digest()

    def dataset(self, values: Array, hashes: Sequence[bytes]) -> Dataset:
        """Return the shuffled splits, given a row of values and a hash for each example."""
        numbers = {name: number for number, name in self.classes.items()}
        labels = np.array([numbers[example.label] for example in self.examples], dtype=np.int64)
        keys = list(zip(self._distinct_hashes(hashes), labels, strict=True))
        order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        is_test = np.array([self.examples[row].is_test for row in order])
        if is_drawn := not is_test.any():
            is_test = self._drawn([hashes[row] for row in order], labels[order].tolist())
        train, test = order[~is_test], order[is_test]

        seen, noun = {hashes[row]: row for row in train}, NOUNS[self.kind]
        if twins := [(row, seen[hashes[row]]) for row in test if hashes[row] in seen]:
            log.warning(
                f"Warning: {len(twins)} test {noun} also occur among the training {noun}, such as "
                + " and ".join(self.examples[row].place for row in twins[0])
            )
        # Copies get the very same values, which a backbone's rounding would not give them.
        first = {key: row for row, key in reversed(list(enumerate(hashes)))}
        splits = (
            Split(spooled(values[first[hashes[row]]] for row in rows), labels[rows])
            for rows in (train, test)
        )
        return Dataset(self.classes, next(splits), next(splits), is_drawn=is_drawn)

    def _drawn(self, hashes: Sequence[bytes], labels: list[int]) -> Array:
        """Mark the shuffled examples that are set aside for testing."""
        fraction, fewest = self.options.test_fraction, FEWEST_TRAINING_EXAMPLES
        wanted = {
            number: min(max(1, round(fraction * size)), size - fewest)
            for number, size in Counter(labels).items()
        }
        is_test = set_aside(hashes, labels, wanted, fewest)
        for number in sorted(set(wanted) - set(itertools.compress(labels, is_test))):
            raise UserError(
                f"the {NOUNS[self.kind]} of class '{self.classes[number]}' are copies of too few "
                "different ones to set some aside for testing. Add some, or leave it out with "
                "`classes`."
            )
        return is_test

    def _distinct_hashes(self, hashes: Sequence[bytes]) -> Iterator[bytes]:
        """Yield the hashes, with a new one for each further copy, to keep copies apart."""
        seen: Counter[object] = Counter()
        for original, example in zip(hashes, self.examples, strict=True):
            copies = seen[key := (original, example.label, example.is_test)]
            seen[key] += 1
            yield self.hash_of(original + copies.to_bytes(8)) if copies else original

    def stand_in(self, shape: tuple[int, ...]) -> Dataset:
        """Return the dataset with seeded noise of this shape in place of each example.

        Images are not decoded, so their copies can make the true split's sizes a little different.
        """
        hashes = [
            self.hash_of(
                (example.content() if self.kind == "text" else f"{row} {example.place}").encode()
            )
            for row, example in enumerate(self.examples)
        ]
        stream = np.random.default_rng(int.from_bytes(self.hash_of(b"".join(hashes))))
        return self.dataset(stream.standard_normal((len(hashes), *shape), np.float32), hashes)


def _labelled(found: Found, options: Reading) -> list[Example]:
    counts = Counter(example.label for example in found.examples)
    if MISSING in counts and MISSING not in (options.unlabelled or []):
        place = next(example.place for example in found.examples if example.label == MISSING)
        every = [
            *(options.unlabelled or filter(may_be_mark, sorted(counts.keys() - {MISSING}))),
            MISSING,
        ]
        raise UnclearError(
            f"{place}: the label is missing. Add it, or remove the row.",
            {"To leave out all such rows": {"unlabelled": every}},
        )
    marks = left_out(counts, options, NOUNS[found.kind], found.classes)
    return [example for example in found.examples if example.label not in marks]


def choose_classes(numbers: Mapping[str, int], asked: Sequence[str]) -> dict[int, str]:
    """Return the classes that are asked for by name or number, or else all."""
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
    return dict(sorted((numbers[name], name) for name in chosen))


def _number_classes(names: Collection[str]) -> dict[str, int]:
    """Number the classes. Those named by numbers keep them, so that 1v10 means what it says."""
    ordered = sorted(names, key=lambda name: (natural_key(name.casefold()), name))
    are_numbers = all(name.isdecimal() and len(name) < 10 for name in names)
    if are_numbers and len(set(map(int, names))) == len(names):
        return {name: int(name) for name in ordered}
    return {name: position for position, name in enumerate(ordered)}


def _check_sizes(
    examples: Sequence[Example], classes: Collection[str], has_split: bool, noun: str
) -> None:
    counts = Counter((example.label, example.is_test) for example in examples)
    fewest = FEWEST_TRAINING_EXAMPLES + (not has_split)
    first_places = {example.label: example.place for example in reversed(examples)}
    for name in sorted(classes):
        fix = f"(see {first_places[name]}). Add some, or leave it out with `classes`."
        if has_split and not counts[name, True]:
            raise UserError(f"class '{name}' has no test {noun} {fix}")
        if counts[name, False] < fewest:
            kind = f"training {noun}" if has_split else noun
            raise UserError(
                f"class '{name}' has {counts[name, False]} {kind}, but needs {fewest} {fix}"
            )


def _warn_of_sizes(examples: Sequence[Example], noun: str) -> None:
    sizes = Counter(example.label for example in examples if not example.is_test)
    (largest, most), *_, (smallest, fewest) = sorted(
        sizes.items(), key=lambda pair: (-pair[1], pair[0])
    )
    if tiny := sum(size < TINY_CLASS for size in sizes.values()):
        log.warning(
            f"Warning: {tiny} of the {len(sizes)} classes are tiny, so errors will be noisy: "
            f"'{smallest}' has {fewest} {noun} to train on. You can choose others with `classes`."
        )
    if most >= UNEQUAL * fewest:
        log.warning(
            f"Warning: the classes are very unequal: '{largest}' has {most:,} {noun} to train on, "
            f"and '{smallest}' {fewest:,}, unless you cap them with train_per_class."
        )
