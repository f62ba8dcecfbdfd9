"""Images in a folder for each class, with or without folders for the splits."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import PurePosixPath

from forgetscope.config.datasets import Reading
from forgetscope.core.errors import UserError
from forgetscope.core.progress import log
from forgetscope.core.spreadsheets import plain_name
from forgetscope.data.examples import (
    NAME_THEM,
    Example,
    Found,
    given_split,
    in_use,
    split_named,
    split_of_file,
)
from forgetscope.data.files import Files
from forgetscope.data.pictures import decoded, is_image
from forgetscope.data.readers.file_lists import Line, listed

LAYOUT = "images in a folder for each class"
OMNIGLOT = re.compile(r"character\d+")

Folders = dict[PurePosixPath, tuple[str, ...]]  # each image's, less that of its split


def recognises(files: Files, options: Reading) -> bool:
    return any(is_image(path) and len(path.parts) > 1 for path in files)


def has_classes(paths: Iterable[PurePosixPath]) -> bool:
    """Could the folders of these files' images be classes?"""
    folders = {path.parent for path in paths if is_image(path)}
    return len({own.name for own in folders if own.name and not split_named(own.name)}) > 1


def read(files: Files, options: Reading) -> Found:
    images = [path for path in files if is_image(path)]
    lists = [path for path in files if path.suffix.lower() == ".txt"]
    splits = _by_split(images, options)
    lines: dict[PurePosixPath, Line] = {}
    if set(splits) <= {"train"}:  # then lists may say what the folders do not
        named = {file: split for file in lists if (split := split_of_file(file, options))}
        lines = listed(files, named, images)
        if len({named[line.file] for line in lines.values()}) > 1 or not splits:
            splits = defaultdict(dict)
            for path, line in lines.items():
                splits[named[line.file]][path] = path.parts[:-1]
    places: dict[PurePosixPath, tuple[str, str]] = {}
    for split in sorted(splits, key=lambda name: name != "train"):
        classes = _classes(splits[split], options.class_depth, {n for _, n in places.values()})
        if not classes:
            near = {folder for image in splits[split] for folder in image.parents}
            lines = listed(files, (p for p in lists if p.parent in near), splits[split]) | lines
            classes = {p: name for p in splits[split] if p in lines and (name := lines[p].label)}
        places |= {path: (split, name) for path, name in classes.items()}
    for split in ["train"] + ["test"] * bool(options.splits and options.splits.test):
        if all(own != split for own, _ in places.values()):
            some = sorted({f"'{path.parent}'" for path in splits.get(split) or images})[:3]
            raise UserError(
                f"the {split} images, in {' and '.join(some)}, have no labels. Sort them into a "
                "folder for each class, or add a CSV with the columns path and label. If a table "
                "has their labels under other headings, name those under `columns`."
            )
    used = sorted({line.file for line in lines.values()})
    how = " and ".join(["folders", *map(str, used)]) if used else "a folder for each class"
    _say_what_is_left_out([path for path in files if path not in places and path not in used])
    is_test = in_use({split for split, _ in places.values()})
    examples = [
        Example(plain_name(name), is_test[split], partial(decoded, files[path], path), str(path))
        for path in files
        if path in places
        for split, name in [places[path]]
        if split in is_test
    ]
    if tested := next((example.place for example in examples if example.is_test), None):
        how += f". The test images are those like {tested}"
    return Found(examples, is_scaled=False, how=how)


def _by_split(images: list[PurePosixPath], options: Reading) -> dict[str, Folders]:
    splits: dict[str, Folders] = defaultdict(dict)
    level = None if options.splits else _level_of_splits({path.parts[:-1] for path in images})
    roots = set()
    for path in images:
        folders = path.parts[:-1]
        if options.splits:
            split, at = given_split(path, options.splits) or (None, 0)
        elif level is None:
            split, at = "train", len(folders)
        else:
            split, at = split_named("".join(folders[level : level + 1])), level
            trains = [n for n, own in enumerate(folders[:-1]) if split_named(own) == "train"]
            roots |= {"/".join(folders[: at if split else trains[0]]) or "."} if trains else set()
        if split:
            splits[split][path] = folders[:at] + folders[at + 1 :]
    if len(roots) > 1 and not options.class_depth:
        first, second, *_ = sorted(roots)
        raise UserError(
            f"both '{first}' and '{second}' hold a dataset. Give one of them or, if these are the "
            "classes, set class_depth: 1."
        )
    return splits


def _level_of_splits(folders: Collection[tuple[str, ...]]) -> int | None:
    """The first at which folders are named as splits are, and not as a few classes among many."""
    for level in range(max(map(len, folders))):
        names = {own[level] for own in folders if len(own) > level}
        nested = {own[level] for own in folders if len(own) > level + 1}
        named = {name: split for name in names if (split := split_named(name))}
        if "train" not in named.values() or len(names) == 1:
            continue
        trains = {name for name, split in named.items() if split == "train"}
        if len(named) == len(names) or (trains & nested and len(nested - set(named)) <= len(named)):
            if len(set(named.values())) < len(named):
                log.warning(
                    f"Warning: all of {', '.join(sorted(named))} are read. To choose, {NAME_THEM}"
                )
            return level
        if trains & nested:
            log.warning(f"Took the folder '{min(trains)}' for a class. If it is none, {NAME_THEM}")
    return None


def _classes(
    folders: Folders, depth: int | None, known: Collection[str]
) -> dict[PurePosixPath, str]:
    """They begin at the first folders that differ. A stray image above them has no class."""
    held = set(folders.values())
    leaves = held - {own[:end] for own in held for end in range(len(own))}
    if len(leaves) == 1:  # a split without labels, unless that folder is a known class
        return {path: own[-1] for path, own in folders.items() if own and own[-1] in known}
    start = next(n for n in itertools.count() if len({own[n] for own in leaves}) > 1)
    if not depth and all(len(own) > 1 and OMNIGLOT.fullmatch(own[-1]) for own in leaves):
        return {path: "/".join(own[-2:]) for path, own in folders.items() if own in leaves}
    end = start + (depth or 1)
    classes = {path: "/".join(own[start:end]) for path, own in folders.items() if len(own) >= end}
    if not classes:
        most = max(map(len, leaves)) - start
        raise UserError(f"class_depth: the folders go only {most} deep. Set it to that or less.")
    below, above = ({own[:n] for own in leaves if len(own) >= end} for n in (end + 1, end))
    if not depth and not known and len(below) > len(above):
        log.warning(
            f"Merged {len(below)} subfolders, such as '{'/'.join(max(below))}', into {len(above)} "
            f"classes. To make each a class, set class_depth: 2. If the upper folders are splits, "
            f"{NAME_THEM}"
        )
    return classes


def _say_what_is_left_out(paths: list[PurePosixPath]) -> None:
    images, others = [p for p in paths if is_image(p)], [p for p in paths if not is_image(p)]
    if images:
        log.warning(
            f"Left out {len(images):,} images with no class or split, such as {images[0]}. "
            f"If they are a split, {NAME_THEM}"
        )
    if others:
        more = f", and {len(others) - 1:,} more files"
        log.warning(f"Left out what is no image: {others[0]}" + more * (len(others) > 1))
