"""Images in train/<class>/ and test/<class>/."""

import io
import unicodedata
from collections import Counter
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from forgetscope.config.study import natural_key
from forgetscope.data.dataset import Dataset, Split
from forgetscope.data.files import Files
from forgetscope.errors import UserError
from forgetscope.progress import Progress, log

LAYOUT = "images in train/<class>/ and test/<class>/"
SPLITS = ("train", "test")
SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}

Pixels = NDArray[np.uint8]  # row, column, channel


def recognises(files: Files) -> bool:
    return any(map(_place, files))


def read(files: Files) -> Dataset:
    places = {path: place for path in files if (place := _place(path))}
    roots = sorted({str(root) for root, _, _ in places.values()})
    if len(roots) > 1:
        raise UserError(f"both '{roots[0]}' and '{roots[1]}' hold a dataset. Give one of them.")
    if skipped := [path for path in files if path not in places]:
        log.warning(f"Left out {len(skipped)} files that are not {LAYOUT}, such as {skipped[0]}")

    progress = Progress("reading", len(places), "images")
    pixels = {}
    for path in places:
        pixels[path] = _decode(files[path](), path)
        progress.advance()
    shape = _common_shape(pixels)
    numbers = _number_classes({name for _, _, name in places.values()})

    def split(wanted: str) -> Split:
        # Sorted, so that a folder and its archive give one dataset.
        chosen = sorted(
            (numbers[name], path) for path, (_, kind, name) in places.items() if kind == wanted
        )
        if not chosen:
            raise UserError(f"there are no images in {wanted}/<class>/. Add that split.")
        images = np.stack([np.broadcast_to(pixels[path], shape) for _, path in chosen])
        labels = np.array([number for number, _ in chosen], dtype=np.int64)
        return Split(np.ascontiguousarray(images.transpose(0, 3, 1, 2)), labels)

    classes = {number: name for name, number in numbers.items()}
    return Dataset(classes, split("train"), split("test"))


def _place(path: PurePosixPath) -> tuple[PurePosixPath, str, str] | None:
    """An image's wrapping folder, split and class."""
    if path.suffix.lower() in SUFFIXES:
        for depth, part in reversed(list(enumerate(path.parts[:-2]))):
            if part.lower() in SPLITS:
                name = unicodedata.normalize("NFC", path.parts[depth + 1])
                return PurePosixPath(*path.parts[:depth]), part.lower(), name
    return None


def _number_classes(names: set[str]) -> dict[str, int]:
    """Folders named by numbers keep them, so that the task 1v10 means what it says."""
    ordered = sorted(names, key=lambda name: (natural_key(name), name))
    if all(map(str.isdecimal, names)) and len(set(map(int, names))) == len(names):
        return {name: int(name) for name in ordered}
    return {name: position for position, name in enumerate(ordered)}


def _decode(raw: bytes, path: PurePosixPath) -> Pixels:
    """As a viewer shows it: upright, on white, 8 bits deep, with one channel if it is grey."""
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(raw)))
        if image.mode.startswith(("I", "F")):
            return _from_16_bits(np.asarray(image), path)
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        colour = np.asarray(image.convert("RGB"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise UserError(f"{path} cannot be read as an image. Replace or remove it.") from None
    grey = colour[..., :1]
    return grey.copy() if (colour == grey).all() else colour


def _from_16_bits(values: NDArray[np.integer], path: PurePosixPath) -> Pixels:
    if values.dtype.kind == "f" or values.min() < 0 or values.max() > 0xFFFF:
        raise UserError(f"{path} has pixels of no known range. Save it with 8 or 16 bits.")
    return np.round(values / 257).astype(np.uint8)[..., None]


def _common_shape(pixels: dict[PurePosixPath, Pixels]) -> tuple[int, int, int]:
    [((height, width), _)] = Counter(image.shape[:2] for image in pixels.values()).most_common(1)
    for path, image in pixels.items():
        if image.shape[:2] != (height, width):
            raise UserError(
                f"{path} is {image.shape[1]}×{image.shape[0]}, but most images are "
                f"{width}×{height}. Resize them to one size."
            )
    return height, width, max(image.shape[2] for image in pixels.values())
