"""Images in <class>/, or in train/<class>/ and test/<class>/."""

import posixpath
from collections.abc import Callable
from pathlib import PurePosixPath

from forgetscope.config.datasets import Reading
from forgetscope.core.errors import UserError
from forgetscope.core.progress import log
from forgetscope.core.spreadsheets import plain_name
from forgetscope.data.examples import Example, Found, in_use, split_named
from forgetscope.data.files import Files
from forgetscope.data.pictures import decode, is_image

LAYOUT = "images in a folder for each class"


def recognises(files: Files, options: Reading) -> bool:
    return any(is_image(path) and len(path.parts) > 1 for path in files)


def read(files: Files, options: Reading) -> Found:
    images = [path for path in files if is_image(path)]
    splits = {path: place for path in images if (place := _split_and_class(path))}
    # With no train/ beside it, a folder such as test_data/ only wraps the classes.
    if all(split != "train" for _, split, _ in splits.values()):
        splits = {}
    roots = sorted({root for root, _, _ in splits.values()})
    if len(roots) > 1:
        raise UserError(f"both '{roots[0]}' and '{roots[1]}' hold a dataset. Give one of them.")
    places = {path: place[1:] for path, place in splits.items()} or _classes_alone(images)
    is_test = in_use({split for split, _ in places.values()})
    kept = {path: (split, name) for path, (split, name) in places.items() if split in is_test}
    if skipped := [path for path in files if path not in places]:
        log.warning(f"Left out {len(skipped)} files that are not {LAYOUT}, such as {skipped[0]}")

    def example(path: PurePosixPath, read: Callable[[], bytes]) -> Example:
        split, name = kept[path]
        return Example(plain_name(name), is_test[split], lambda: decode(read(), path), str(path))

    return Found([example(path, files[path]) for path in kept])


def _split_and_class(path: PurePosixPath) -> tuple[str, str, str] | None:
    """With the folder that wraps them."""
    for depth, part in reversed(list(enumerate(path.parts[:-2]))):
        if split := split_named(part):
            return str(PurePosixPath(*path.parts[:depth])), split, path.parts[depth + 1]
    return None


def _classes_alone(images: list[PurePosixPath]) -> dict[PurePosixPath, tuple[str, str]]:
    """The classes are the first folders that differ. A stray image above them has none."""
    deepest = [path.parent for path in images if len(path.parts) > 1]
    holders = set(deepest) - {above for folder in set(deepest) for above in folder.parents}
    depth = len(PurePosixPath(posixpath.commonpath(holders)).parts)
    depth -= len(holders) == 1
    places = {path: ("train", path.parts[depth]) for path in images if len(path.parts) > depth + 1}
    names = {name for _, name in places.values()}
    if len(names) > 1 and all(map(split_named, names)):
        raise UserError(
            f"the folders {' and '.join(sorted(names))} do not each hold a folder for each class. "
            "Sort their images into such folders, or add a CSV of paths and labels."
        )
    return places
