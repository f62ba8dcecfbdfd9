"""A few images of each class with its name and counts, so that a misread dataset shows."""

import math

import numpy as np
from matplotlib.figure import Figure

from forgetscope.data.dataset import Dataset, Split

TRAINING_IMAGES, TEST_IMAGES, MOST_CLASSES, LONGEST_NAME = 6, 2, 200, 28


def draw_classes(dataset: Dataset, title: str) -> Figure:
    shown = list(dataset.classes.items())[:MOST_CLASSES]
    columns = math.ceil(math.sqrt(len(shown) / 3))
    rows, (channels, height, width) = math.ceil(len(shown) / columns), dataset.image_shape
    # Placed by hand, in inches: a layout engine takes seconds over a hundred axes.
    cell, top = (2.8, 0.58), 0.5
    figure = Figure(figsize=(columns * cell[0], rows * cell[1] + top))
    for index, (number, name) in enumerate(shown):
        column, row = divmod(index, rows)
        box = column * cell[0] + 0.1, (rows - 1 - row) * cell[1], cell[0] - 0.2, 0.33
        ax = figure.add_axes(tuple(np.divide(box, np.tile(figure.get_size_inches(), 2))))
        gap = np.full((height, width // 2 + 1, channels), 255, np.uint8)
        strips = [
            *_first(dataset.train, number, TRAINING_IMAGES),
            gap,
            *_first(dataset.test, number, TEST_IMAGES),
        ]
        ax.imshow(
            np.concatenate(strips, axis=1), cmap="gray", vmin=0, vmax=255, interpolation="nearest"
        )
        name = name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"
        counts = f"{dataset.train.size_of(number)} train, {dataset.test.size_of(number)} test"
        label = name if name == str(number) else f"{number}: {name}"
        ax.set_title(f"{label}  ({counts})", loc="left", fontsize=7, pad=2)
        ax.set_axis_off()
        ax.set_anchor("W")
    some = f"the first {len(shown)} of " * (len(shown) < len(dataset.classes))
    kind = f"{width}×{height}, {'grey' if channels == 1 else 'colour'}"
    heading = f"{title}: {some}{len(dataset.classes)} classes, {kind}"
    figure.suptitle(f"{heading}\nTraining images, then test images", y=1, fontsize=8)
    return figure


def _first(split: Split, number: int, count: int) -> list[np.ndarray]:
    return list(split.images[np.flatnonzero(split.labels == number)[:count]].transpose(0, 2, 3, 1))
