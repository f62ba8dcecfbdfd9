"""MNIST's IDX format: four files, each plain or gzipped."""

import gzip
import math
import re

import numpy as np
from numpy.typing import NDArray

from forgetscope.data.dataset import Dataset, Split
from forgetscope.data.files import DAMAGED, Files
from forgetscope.errors import UserError

LAYOUT = "the four IDX files of MNIST's format"
FILE_NAME = re.compile(r"(.*)(train|t10k|test)-(images|labels)[-.]idx[13]-ubyte(\.gz)?")
UNSIGNED_BYTES = b"\0\0\x08"


def recognises(files: Files) -> bool:
    return any(FILE_NAME.fullmatch(path.name) for path in files)


def read(files: Files) -> Dataset:
    train, test = _split(files, "train"), _split(files, "t10k", "test")
    numbers = np.union1d(train.labels, test.labels).tolist()
    return Dataset({number: str(number) for number in numbers}, train, test)


def _split(files: Files, *spellings: str) -> Split:
    images = _array(files, spellings, "images", dimensions=3)
    labels = _array(files, spellings, "labels", dimensions=1)
    if len(images) != len(labels):
        raise UserError(
            f"the {spellings[0]} files hold {len(images)} images but {len(labels)} labels. "
            "Are they from one dataset?"
        )
    return Split(images[:, None], labels.astype(np.int64))


def _array(
    files: Files, spellings: tuple[str, ...], content: str, dimensions: int
) -> NDArray[np.uint8]:
    paths = [
        path
        for path in files
        if (match := FILE_NAME.fullmatch(path.name))
        if match[2] in spellings and match[3] == content
    ]
    if not paths:
        raise UserError(f"{spellings[0]}-{content}-idx{dimensions}-ubyte is missing. Add it.")
    # One file often lies there both packed and unpacked.
    raw, *others = (_unpacked(files[path](), str(path)) for path in paths)
    if any(other != raw for other in others):
        raise UserError(
            f"{' and '.join(map(str, paths))} differ. Give a folder that holds one dataset."
        )
    header = 4 + 4 * dimensions
    if len(raw) < header or raw[:4] != UNSIGNED_BYTES + bytes([dimensions]):
        raise UserError(f"{paths[0]} is not an IDX file of {content}. Fetch it again.")
    shape = np.frombuffer(raw, ">u4", dimensions, offset=4).tolist()
    if len(raw) - header != math.prod(shape):
        raise UserError(
            f"{paths[0]} holds {len(raw) - header} values where its header promises "
            f"{math.prod(shape)}. Fetch it again."
        )
    return np.frombuffer(raw, np.uint8, offset=header).reshape(shape).copy()


def _unpacked(raw: bytes, name: str) -> bytes:
    try:
        # By content, since browsers unpack such files and keep the name.
        return gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except DAMAGED as error:
        raise UserError(f"{name} is damaged ({error}). Fetch it again.") from None
