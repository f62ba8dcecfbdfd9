"""NumPy arrays, in an .npz or as .npy files, under Keras's or MedMNIST's names."""

import io
import re
import zipfile
from pathlib import PurePosixPath

import numpy as np

from forgetscope.config.datasets import Reading
from forgetscope.core.errors import UserError
from forgetscope.core.spreadsheets import heading
from forgetscope.data.arrays import Part, class_name, from_arrays
from forgetscope.data.examples import SPLITS, Found, in_use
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
    packs = [path for path in files if path.suffix.lower() == ".npz"]
    if len(packs) > 1:
        raise UserError(f"both '{packs[0]}' and '{packs[1]}' hold arrays. Give one of them.")
    if packs:
        raw = files[packs[0]]()
        files = zip_members(zipfile.ZipFile(io.BytesIO(raw)), packs[0], len(raw))
    keys = {heading(path.stem): path for path in files if path.suffix.lower() == ".npy"}

    def named(split: str, content: str) -> list[PurePosixPath]:
        pattern = f"{split}({content})|({content}){split}"
        return [path for key, path in keys.items() if re.fullmatch(pattern, key)]

    def key_for(split: str, content: str) -> PurePosixPath | None:
        word = f"({SPLITS[split]}){'?' * (split == 'train')}"
        found = named(word, CONTENTS[content])
        found = found or (named(word, OTHER_INPUTS) if content == "images" else [])
        if len(found) > 1:
            raise UserError(f"both '{found[0].stem}' and '{found[1].stem}' may be the {content}.")
        return found[0] if found else None

    def part(split: str, is_test: bool) -> Part:
        images, labels = (key_for(split, content) for content in CONTENTS)
        if not images or not labels:
            raise UserError(
                f"the {split} {'labels' if images else 'images'} are not among the arrays "
                f"{', '.join(path.stem for path in keys.values())}. Name them x_train, y_train, "
                "x_test and y_test, or x and y."
            )
        name = f"{images.stem} and {labels.stem}"
        return Part(load(files[images](), images), load(files[labels](), labels), is_test, name)

    splits = {"train"} | {split for split in SPLITS if any(key_for(split, c) for c in CONTENTS)}
    parts = [part(split, is_test) for split, is_test in in_use(splits).items() if split in splits]
    found = from_arrays(parts, options.image_shape, options.kind)
    for path in (keys[key] for key in CLASS_NAMES if key in keys):
        names = load(files[path](), path).ravel().tolist()
        return found.named([class_name(name, str(path)) for name in names])
    return found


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
