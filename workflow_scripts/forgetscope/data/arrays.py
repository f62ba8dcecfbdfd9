"""Arrays of pixels and of labels, in the many shapes and scales that people keep them in."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from forgetscope.core.errors import UserError
from forgetscope.core.spreadsheets import number, plain_name
from forgetscope.data.examples import Example, Found
from forgetscope.data.pictures import Pixels, on_white

Array = NDArray[Any]
CHANNELS = (1, 3, 4)


class Part(NamedTuple):
    images: Array
    labels: Array
    is_test: bool
    name: str
    places: Sequence[str] = ()  # of each row, where its index would not find it

    def place(self, row: int) -> str:
        return self.places[row] if self.places else f"{self.name}, row {row}"


def from_arrays(parts: Sequence[Part], shape: Sequence[int] | None = None) -> Found:
    """`shape` is that of one image, as it is stored."""
    for part in parts:
        _check_numbers(part)
    # One scale and one layout for all parts, or a dark test split would be stretched.
    scale, arrange = _scale(parts), _arrangement(parts[0], shape)
    examples = []
    for part in parts:
        if part.images.shape[1:] != parts[0].images.shape[1:]:
            raise UserError(
                f"{part.name} has images of shape {part.images.shape[1:]}, but {parts[0].name} "
                f"of {parts[0].images.shape[1:]}. Are they from one dataset?"
            )
        examples += [
            Example(label, part.is_test, partial(_pixels, image, scale), part.place(row))
            for row, (image, label) in enumerate(
                zip(arrange(part.images), _labels(part), strict=True)
            )
        ]
    return Found(examples)


def class_name(label: object, place: str) -> str:
    """3, 3.0 and "3" are one class."""
    text = plain_name(label.decode(errors="replace") if isinstance(label, bytes) else str(label))
    value = float(label) if isinstance(label, bool) else number(text)
    if not text or (value is not None and math.isnan(value)):
        raise UserError(f"{place}: the label is missing. Add it, or remove the row.")
    if isinstance(label, float) and not label.is_integer():
        raise UserError(f"{place}: the label {label} is no class. Use names or whole numbers.")
    is_plain = value is not None and value.is_integer() and abs(value) < 1e15
    is_spelled = isinstance(label, str | bytes) and not set(text) <= set("0123456789.,-")
    return str(int(value or 0)) if is_plain and not is_spelled else text


def _labels(part: Part) -> list[str]:
    labels = part.labels
    if labels.shape == (1, len(part.images)):
        labels = labels.T
    if labels.ndim == 0 or len(labels) != len(part.images):
        raise UserError(
            f"{part.name} has {len(part.images)} images but {len(np.atleast_1d(labels))} labels. "
            "Are they from one dataset?"
        )
    labels = labels.reshape(len(labels), -1)
    if labels.shape[1] > 1:
        one_hot = ((labels == 1).sum(axis=1) == 1) & ((labels == 0) | (labels == 1)).all(axis=1)
        if not one_hot.all():
            raise UserError(
                f"{part.place(int(one_hot.argmin()))}: the label is not one-hot. "
                "Give each image exactly one class."
            )
        labels = labels.argmax(axis=1)
    return [class_name(label, part.place(row)) for row, label in enumerate(labels.ravel().tolist())]


def _check_numbers(part: Part) -> None:
    images = part.images
    if images.dtype.kind not in "biuf" or not 2 <= images.ndim <= 4 or not images.size:
        raise UserError(
            f"{part.name} holds no images: it has shape {images.shape} and type {images.dtype}."
        )
    highest = 0xFFFF if images.dtype == np.uint16 else 255
    flat = images.reshape(len(images), -1)
    low, high = flat.min(axis=1), flat.max(axis=1)
    if len(faulty := np.flatnonzero(~((low >= 0) & (high <= highest)))):
        row = int(faulty[0])
        raise UserError(
            f"{part.place(row)}: a pixel is {high[row] if low[row] >= 0 else low[row]}. "
            "Give values from 0 to 1 or from 0 to 255, with none missing."
        )


def _scale(parts: Sequence[Part]) -> float:
    tops = [float(part.images.max()) for part in parts]
    if max(tops) > 2 and 0 < min(tops) <= 1:
        dark, bright = (parts[tops.index(top)].name for top in (min(tops), max(tops)))
        raise UserError(f"{dark} runs from 0 to 1, but {bright} does not. Put both on one scale.")
    is_float = parts[0].images.dtype.kind == "f"
    # Resampling can leave floats a little above 1.
    return 255 if max(tops) <= 1 + is_float else 1 if max(tops) <= 255 else 1 / 257


def _arrangement(part: Part, shape: Sequence[int] | None) -> Callable[[Array], Array]:
    """From the stored array to one by image, row, column and channel."""
    stored, size = tuple(shape or part.images.shape[1:]), part.images[0].size
    if math.prod(stored) != size:
        raise UserError(
            f"image_shape makes {math.prod(stored)} values, but {part.name} has {size}."
        )

    def last(sides: Sequence[int]) -> Callable[[Array], Array]:
        return lambda images: images.reshape(len(images), *sides[:2], -1)

    def first(sides: Sequence[int]) -> Callable[[Array], Array]:
        return lambda images: images.reshape(len(images), -1, *sides).transpose(0, 2, 3, 1)

    if len(stored) == 2 or (len(stored) == 3 and stored[2] in CHANNELS):
        return last(stored)
    if len(stored) == 3 and stored[0] in CHANNELS:
        return first(stored[1:])
    if len(stored) == 1 and math.isqrt(size) ** 2 == size:
        return last([math.isqrt(size)] * 2)
    if len(stored) == 1 and 3 * (side := math.isqrt(size // 3)) ** 2 == size:
        sample = part.images[:: max(1, len(part.images) // 100)].astype(float)
        return min(first([side] * 2), last([side] * 2), key=lambda way: _roughness(way(sample)))
    raise UserError(
        f"{part.name} has images of shape {stored}, which is not grey, RGB or RGBA. For flat rows, "
        "give the dataset an image_shape, such as [height, width] or [3, height, width]."
    )


def _roughness(images: Array) -> float:
    """Read the right way, neighbouring pixels and channels are alike."""
    return sum(float(np.abs(np.diff(images, axis=axis)).sum()) for axis in (1, 2, 3))


def _pixels(image: Array, scale: float) -> Pixels:
    if scale != 1 or image.dtype != np.uint8:
        image = np.round(image.astype(float) * scale).clip(0, 255).astype(np.uint8)
    return on_white(Image.fromarray(image)) if image.shape[2] == 4 else image
