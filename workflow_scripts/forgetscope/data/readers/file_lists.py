"""Text files with an image on each line, and maybe its label, as Tiny-ImageNet has."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from forgetscope.core.errors import UserError
from forgetscope.data.arrays import class_name
from forgetscope.data.files import Files, finder
from forgetscope.data.pictures import is_image


class Line(NamedTuple):
    file: PurePosixPath
    label: str | None


def listed(
    files: Files, lists: Iterable[PurePosixPath], images: Collection[PurePosixPath]
) -> dict[PurePosixPath, Line]:
    """By image. A file whose first line names none of these images is no such list."""
    find = finder(images if (lists := list(lists)) else ())
    found: dict[PurePosixPath, Line] = {}
    for file in lists:
        for number, (place, name, rest) in enumerate(_lines(file, files[file]())):
            try:
                image = find(file, name, place)
            except UserError:
                if number:
                    raise
                break
            if image in found:
                raise UserError(
                    f"{place} lists an image that is listed already. Choose lists with `splits`."
                )
            is_label = len(rest) == 1 or (rest and file.name == "val_annotations.txt")  # and a box
            found[image] = Line(file, class_name(rest[0], place) if is_label else None)
    return found


def _lines(file: PurePosixPath, raw: bytes) -> Iterator[tuple[str, PurePosixPath, list[str]]]:
    for number, line in enumerate(raw.decode("utf-8-sig", "replace").splitlines(), start=1):
        if words := line.split("\t") if "\t" in line else line.split():
            # A name may have spaces in it, up to its extension.
            end = next((n for n, own in enumerate(words) if is_image(PurePosixPath(own))), 0) + 1
            name = " ".join(words[:end]).strip().replace("\\", "/")
            yield f"{file}, row {number}", PurePosixPath(name), words[end:]
