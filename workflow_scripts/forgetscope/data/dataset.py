"""A labelled image dataset, in the one form that every reader produces."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from forgetscope.config.datasets import Kind
from forgetscope.core.storage import FORMATS, check_format

KINDS: dict[int, Kind] = {0: "text", 1: "vectors", 3: "images"}  # by the axes of one example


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


class Outline(BaseModel):
    """All that planning needs to know of a dataset."""

    classes: dict[int, str]
    train_sizes: list[int]
    test_size: int
    image_shape: tuple[int, ...]
    tasks: list[str] | None = None
    cut: list[int] | None = None

    @property
    def kind(self) -> Kind:
        return KINDS[len(self.image_shape)]

    @property
    def task_count(self) -> int:
        return len(self.tasks) if self.tasks else math.comb(len(self.train_sizes), 2)

    def summary(self) -> str:
        channels, height, width = self.image_shape
        return (
            f"{sum(self.train_sizes):,} training and {self.test_size:,} test images of "
            f"{width}×{height} in {'grey' if channels == 1 else 'colour'}, "
            f"{self.task_count} unit tasks, {len(self.classes)} classes"
        )

    def sizes_under(self, cap: int | None) -> list[int]:
        return sorted(min(size, cap or size) for size in self.train_sizes)

    @classmethod
    def load(cls, images: Path) -> Self:
        with np.load(images) as stored:
            check_format("images", int(stored["format"]), images)
            return cls.model_validate_json(str(stored["outline"]))


@dataclass(frozen=True)
class Dataset:
    classes: dict[int, str]  # names by class number, in rising order
    train: Split
    test: Split
    tasks: list[str] | None = None  # the unit tasks, where they are not all the pairs
    cut: list[int] | None = None  # how many classes each task of a class order has

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.train.images.shape[1:]

    @property
    def kind(self) -> Kind:
        return KINDS[len(self.image_shape)]

    def capped(self, train_per_class: int | None) -> Self:
        if train_per_class is None:
            return self
        return replace(self, train=self.train.capped(train_per_class))

    def for_validation(self) -> Self:
        """With a fifth of each class's training images, in place of the tests."""
        held = np.zeros(len(self.train.labels), dtype=bool)
        for number in self.classes:
            rows = np.flatnonzero(self.train.labels == number)
            held[rows[-max(1, len(rows) // 5) :]] = True
        train, test = (self.train.take(np.flatnonzero(mask)) for mask in (~held, held))
        return replace(self, train=train, test=test)

    def outline(self) -> Outline:
        return Outline(
            classes=self.classes,
            train_sizes=list(map(self.train.size_of, self.classes)),
            test_size=len(self.test.labels),
            image_shape=self.image_shape,
            tasks=self.tasks,
            cut=self.cut,
        )

    def save(self, path: Path) -> None:
        np.savez(
            path,
            format=FORMATS["images"],
            outline=self.outline().model_dump_json(),
            train_images=self.train.images,
            train_labels=self.train.labels,
            test_images=self.test.images,
            test_labels=self.test.labels,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        outline = Outline.load(path)
        with np.load(path) as stored:
            return cls(
                outline.classes,
                Split(stored["train_images"], stored["train_labels"]),
                Split(stored["test_images"], stored["test_labels"]),
                outline.tasks,
                outline.cut,
            )
