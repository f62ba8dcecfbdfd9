"""NumPy arrays, in an .npz or as .npy files, under Keras's or MedMNIST's names."""

import io
import re
import zipfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from forgetscope.config.datasets import Reading
from forgetscope.core.errors import UserError
from forgetscope.core.progress import log
from forgetscope.core.spreadsheets import heading
from forgetscope.data.arrays import Part, class_name, from_arrays
from forgetscope.data.examples import SPLITS, Found, in_use, split_of_file
from forgetscope.data.files import Files, zip_members
from forgetscope.data.on_disk import Array, ArrayHeader
from forgetscope.data.pictures import holds_images

LAYOUT = "an .npz"
CONTENTS = {"images": "x|images?|imgs|data", "labels": "y|labels?|targets?"}
# Only where there are no images, since a file may hold both.
OTHER_INPUTS = "features?|feats?|embeddings?|vectors?|texts?"
CLASS_NAMES = ("classes", "classnames", "labelnames")


def recognises(files: Files, options: Reading) -> bool:
    has_arrays = any(path.suffix.lower() in (".npy", ".npz") for path in files)
    return has_arrays and not holds_images(files)  # beside class folders they are strays


def read(files: Files, options: Reading) -> Found:
    holders = [path for path in files if path.suffix.lower() in (".npy", ".npz")]
    packs = [path for path in holders if path.suffix.lower() == ".npz"]
    arrays: list[Stored] = []
    for path in packs or holders:
        members = {PurePosixPath(path.name): files[path]}
        if packs:
            raw = files[path]()
            members = zip_members(zipfile.ZipFile(io.BytesIO(raw)), path, len(raw))
        split = split_of_file(path, options) if len(packs) != 1 or options.splits else None
        for member, read in members.items() if split or not options.splits else ():
            # An array with no name goes by the end of its file's, as in kmnist-train-imgs.
            is_unnamed = member.stem == "arr_0" and len(members) == 1
            name = re.split(r"[\W_]+", path.stem)[-1] if is_unnamed else member.stem
            place = str((member if packs else path).with_suffix(""))
            if packs[1:]:
                place = str(path) if is_unnamed else f"{place} in {path}"
            if member.suffix.lower() == ".npy":
                arrays.append(Stored(name, split, place, partial(_loaded, read, place)))
    return from_named(arrays, options)


class Stored(NamedTuple):
    name: str
    split: str | None  # that of its file, which counts if its name has none
    place: str
    values: Callable[[], Array]

    def split_if_it_holds(self, content: str) -> str | None:
        key = heading(self.name)
        for split, word in SPLITS.items():
            if re.fullmatch(f"({word})({content})|({content})({word})", key):
                return split
        return self.split or "train" if re.fullmatch(content, key) else None


def from_named(arrays: Sequence[Stored], options: Reading) -> Found:
    """Arrays whose names say what they hold."""

    def named(split: str, content: str) -> Stored | None:
        found = [own for own in arrays if own.split_if_it_holds(CONTENTS[content]) == split]
        if not found and content == "images":
            found = [own for own in arrays if own.split_if_it_holds(OTHER_INPUTS) == split]
        if len(found) > 1:
            raise UserError(f"both '{found[0].place}' and '{found[1].place}' may be the {content}.")
        return found[0] if found else None

    def part(split: str, is_test: bool) -> Part:
        images, labels = (named(split, content) for content in CONTENTS)
        if not images or not labels:
            raise UserError(
                f"the {split} {'labels' if images else 'images'} are not among the arrays "
                f"{', '.join(own.place for own in arrays)}. Name them x_train, y_train, x_test and "
                "y_test, or x and y. Or return them from a function: source: load.py."
            )
        return Part(images.values(), labels.values(), is_test, f"{images.place} and {labels.place}")

    splits = {"train"} | {split for split in SPLITS if any(named(split, c) for c in CONTENTS)}
    parts = [part(split, is_test) for split, is_test in in_use(splits).items() if split in splits]
    found = from_arrays(
        parts, options, f"the arrays {', and for testing '.join(p.name for p in parts)}"
    )
    contents = [*CONTENTS.values(), OTHER_INPUTS, *CLASS_NAMES]
    if unused := [own.place for own in arrays if not any(map(own.split_if_it_holds, contents))]:
        log.warning(f"Left out the arrays {', '.join(unused)}. To split by one, write a load.py.")
    for own in (own for own in arrays if heading(own.name) in CLASS_NAMES):
        return found.named([class_name(name, own.place) for name in own.values().ravel().tolist()])
    return found


def _loaded(read: Callable[[], bytes], name: str) -> Array:
    return load(read(), name)


def load(raw: bytes, name: object) -> Array:
    """A view of the bytes, where NumPy's own reader would copy them."""
    try:
        shape, order, dtype = ArrayHeader.read(stream := io.BytesIO(raw))
        if not dtype.hasobject:
            return np.ndarray(shape, dtype, raw, stream.tell(), order=order)
    except Exception:  # NumPy parses the header as Python, and passes on what that raises
        raise UserError(f"{name} is damaged, or no NumPy array. Save it again.") from None
    raise UserError(
        f"{name} holds Python objects, which could run code as they are read. Save it as "
        "numbers or text, as with array.astype(str). "
        "If its rows differ in length, make them equal."
    )
