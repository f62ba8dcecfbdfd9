"""A labelled image dataset, in the one form that every reader produces."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from forgetscope.errors import UserError
from forgetscope.seeding import numpy_stream


class Split(NamedTuple):
    images: NDArray[np.uint8]  # image, channel, row, column
    labels: NDArray[np.int64]  # class numbers

    def take(self, rows: NDArray[np.integer]) -> "Split":
        return Split(self.images[rows], self.labels[rows])

    def capped(self, per_class: int) -> "Split":
        """The first `per_class` images of each class."""
        classes = np.unique(self.labels)
        kept = [np.flatnonzero(self.labels == number)[:per_class] for number in classes]
        return self.take(np.sort(np.concatenate(kept)))

    def size_of(self, number: int) -> int:
        return int(np.count_nonzero(self.labels == number))


@dataclass(frozen=True)
class Dataset:
    classes: dict[int, str]  # names by class number, in rising order
    train: Split
    test: Split

    def __post_init__(self) -> None:
        if len(self.classes) < 2:
            raise UserError(f"a task needs two classes, but there is only {len(self.classes)}.")
        for kind, split in (("training", self.train), ("test", self.test)):
            for number, name in self.classes.items():
                if not split.size_of(number):
                    raise UserError(
                        f"class '{name}' has no {kind} images. Add some, or remove the class."
                    )
        if (other := self.test.images.shape[1:]) != self.image_shape:
            raise UserError(
                f"training images have shape {self.image_shape} but test images {other}. "
                "Resize them to one size."
            )

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.train.images.shape[1:]

    def shuffled(self) -> Self:
        """In a fixed random order, so that the first images of a class are a fair sample of it."""
        order = numpy_stream("dataset").permutation(len(self.train.labels))
        return replace(self, train=self.train.take(order))

    def capped(self, train_per_class: int | None) -> Self:
        if train_per_class is None:
            return self
        return replace(self, train=self.train.capped(train_per_class))

    def save(self, path: Path) -> None:
        np.savez(
            path,
            class_numbers=list(self.classes),
            class_names=list(self.classes.values()),
            train_images=self.train.images,
            train_labels=self.train.labels,
            test_images=self.test.images,
            test_labels=self.test.labels,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            numbers, names = stored["class_numbers"].tolist(), stored["class_names"].tolist()
            return cls(
                dict(zip(numbers, names, strict=True)),
                Split(stored["train_images"], stored["train_labels"]),
                Split(stored["test_images"], stored["test_labels"]),
            )
