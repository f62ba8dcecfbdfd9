"""Arrays of examples and of labels, in the many shapes and scales that people keep them in."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from forgetscope.config.datasets import Kind, Reading
from forgetscope.core.errors import UserError
from forgetscope.core.spreadsheets import number, plain_name
from forgetscope.data.dataset import NOUNS
from forgetscope.data.examples import Example, Found
from forgetscope.data.on_disk import Array
from forgetscope.data.pictures import Pixels, on_white
from forgetscope.data.ranges import SAY_SO, ValueRange

CHANNELS = (1, 3, 4)
GRID_TOLERANCE = 0.13  # of a step of 1/255: as far as printing three decimals moves a pixel
ROWS_AT_ONCE = 1024
MOST = float(np.finfo(np.float32).max)


class Part(NamedTuple):
    images: Array
    labels: Array
    is_test: bool
    name: str
    places: Sequence[str] = ()  # of each row, where its index would not find it
    headings: Sequence[str] = ()  # of a table's columns

    def place(self, row: int) -> str:
        return self.places[row] if self.places else f"{self.name}, row {row}"


def from_arrays(parts: Sequence[Part], options: Reading | None = None, how: str = "") -> Found:
    """With no `kind` among the options, the values decide."""
    options = options or Reading()
    shape = options.image_shape
    kind = options.kind or ("images" if shape or options.value_range else _kind_of(parts))
    for part in parts:
        _check_type(part, kind)
        if part.images.shape[1:] != parts[0].images.shape[1:]:
            raise UserError(
                f"{part.name} has {NOUNS[kind]} of shape {part.images.shape[1:]}, but "
                f"{parts[0].name} of {parts[0].images.shape[1:]}. Are they from one dataset?"
            )
        if kind != "images":
            (_check_texts if kind == "text" else _check_vectors)(part)
    arrange: Callable[[Array], Array] = np.asarray
    convert: Callable[[Array], object] = _text if kind == "text" else _vector
    if kind == "images":
        # One scale and one layout for all parts, or a dark test split would be stretched.
        convert = partial(_pixels, _range_of(parts, options.value_range))
        arrange = _arrangement(parts[0], shape)
    examples = [
        Example(label, part.is_test, partial(convert, stored), part.place(row))
        for part in parts
        for row, (stored, label) in enumerate(
            zip(arrange(part.images), _labels(part, NOUNS[kind]), strict=True)
        )
    ]
    return Found(examples, kind=kind, how=how)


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


def _labels(part: Part, noun: str) -> list[str]:
    labels = part.labels
    if labels.shape == (1, len(part.images)):
        labels = labels.T
    if labels.ndim == 0 or len(labels) != len(part.images):
        raise UserError(
            f"{part.name} has {len(part.images)} {noun} but {len(np.atleast_1d(labels))} labels. "
            "Are they from one dataset?"
        )
    labels = labels.reshape(len(labels), -1)
    if labels.shape[1] > 1:
        one_hot = ((labels == 1).sum(axis=1) == 1) & ((labels == 0) | (labels == 1)).all(axis=1)
        if not one_hot.all():
            raise UserError(
                f"{part.place(int(one_hot.argmin()))}: the label is not one-hot. "
                "Give each row exactly one class."
            )
        labels = labels.argmax(axis=1)
    return [class_name(label, part.place(row)) for row, label in enumerate(labels.ravel().tolist())]


def _kind_of(parts: Sequence[Part]) -> Kind:
    """Flat rows are images only if reading them so loses nothing."""
    first = parts[0].images
    if first.ndim == 1 and first.dtype.kind == "U":
        return "text"
    if first.ndim != 2 or any(
        p.images.dtype.kind not in "biuf" or not p.images.size for p in parts
    ):
        return "images"
    length = first.shape[1]
    is_square = any(n * math.isqrt(length // n) ** 2 == length for n in (1, 3))
    return "images" if is_square and all(_has_8_bits(p.images) for p in parts) else "vectors"


def _has_8_bits(values: Array) -> bool:
    """Whole numbers up to 255, or those scaled to 1 or to 16 bits."""
    top = float(values.max())
    if values.dtype == np.uint16 and top > 255:
        return not (values % 257).any()
    if not (values.min() >= 0 and top <= 255):
        return False
    scale, tolerance = (255, GRID_TOLERANCE) if top <= 1 else (1, 0)
    for start in range(0, len(values) if values.dtype.kind == "f" else 0, ROWS_AT_ONCE):
        scaled = values[start : start + ROWS_AT_ONCE].astype(float) * scale
        steps = scaled.round()
        if (np.abs(scaled - steps) > tolerance * (steps > 0)).any():
            return False
    return True


def _check_type(part: Part, kind: Kind) -> None:
    stored = part.images
    types, axes = ("UO", [1]) if kind == "text" else ("biuf", [2, 3, 4])
    if stored.dtype.kind not in types or stored.ndim not in axes or not stored.size:
        raise UserError(
            f"{part.name} holds no {kind}: it has shape {stored.shape} and type {stored.dtype}."
        )


def _check_texts(part: Part) -> None:
    for row, text in enumerate(part.images):
        if not text.strip():
            raise UserError(f"{part.place(row)}: the text is empty. Add it, or remove the row.")


def _check_vectors(part: Part) -> None:
    flat = part.images.reshape(len(part.images), -1)
    low, high = flat.min(axis=1), flat.max(axis=1)
    fits = (low.astype(float) >= -MOST) & (high.astype(float) <= MOST)
    if not fits.all():
        row = int(fits.argmin())
        column = int(np.argmin(np.abs(flat[row].astype(float)) <= MOST))
        value = f"'{part.headings[column]}'" if part.headings else f"value {column}"
        raise UserError(
            f"{part.place(row)}: {value} is {flat[row, column]}. Give a finite number, or remove "
            "the row."
        )


def _text(stored: object) -> str:
    return plain_name(str(stored))


def _vector(stored: Array) -> Array:
    return stored.astype(np.float32).ravel()


def _range_of(parts: Sequence[Part], given: Sequence[float] | None) -> ValueRange:
    flat = [part.images.reshape(len(part.images), -1) for part in parts]
    lows, highs = ([end(own, axis=1).astype(float) for own in flat] for end in (np.min, np.max))
    for part, low, high in zip(parts, lows, highs, strict=True):
        _check_pixels(part, low, high, (-MOST, MOST))
    tops = [float(high.max()) for high in highs]
    if max(tops) > 2 and 0 < min(tops) <= 1 and not given:
        dark, bright = (parts[tops.index(top)].name for top in (min(tops), max(tops)))
        raise UserError(f"{dark} runs from 0 to 1, but {bright} does not. Put both on one scale.")
    lowest = min(float(low.min()) for low in lows)
    chosen = ValueRange.of(lowest, max(tops), parts[0].images.dtype, given)
    for part, low, high in zip(parts, lows, highs, strict=True) if not given else ():
        _check_pixels(part, low, high, chosen.allowed)
    return chosen


def _check_pixels(part: Part, low: Array, high: Array, allowed: tuple[float, float]) -> None:
    if len(faulty := np.flatnonzero(~((low >= allowed[0]) & (high <= allowed[1])))):
        row = int(faulty[0])
        value = high[row] if low[row] >= allowed[0] else low[row]
        cure = SAY_SO if math.isfinite(value) else "Give a finite number, or remove the row."
        raise UserError(
            f"{part.place(row)}: a pixel is {value:g}. {cure} If these are no images, add "
            "kind: vectors."
        )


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

    is_planar = len(stored) == 3 and stored[0] in CHANNELS and stored[0] != stored[1] == stored[2]
    if len(stored) == 2 or (len(stored) == 3 and stored[2] in CHANNELS and not is_planar):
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


def _pixels(scale: ValueRange, image: Array) -> Pixels:
    image = scale.pixels(image)
    return on_white(Image.fromarray(image)) if image.shape[2] == 4 else image
