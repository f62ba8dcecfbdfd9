"""Text files whose lines each give an image and then its label, as Tiny-ImageNet has."""

from collections.abc import Collection
from pathlib import PurePosixPath

from forgetscope.core.errors import UserError
from forgetscope.data.arrays import class_name
from forgetscope.data.files import Files, finder
from forgetscope.data.pictures import is_image


def listed_labels(
    files: Files, images: Collection[PurePosixPath]
) -> dict[PurePosixPath, tuple[PurePosixPath, str]]:
    """For those of the images that one lists: that file, and the label."""
    find = finder(images)
    found: dict[PurePosixPath, tuple[PurePosixPath, str]] = {}
    folders = {folder for image in images for folder in image.parents}
    for file in (p for p in files if p.suffix.lower() == ".txt" and p.parent in folders):
        lines = files[file]().decode("utf-8-sig", "replace").splitlines()
        for number, line in enumerate(lines, start=1):
            cells = line.split("\t") if "\t" in line else line.rsplit(maxsplit=1)
            if len(cells) < 2 or not is_image(name := PurePosixPath(cells[0].strip())):
                continue
            if len(cells) > 2 and file.name != "val_annotations.txt":  # whose rest is a box
                raise UserError(
                    f"{file} has more than a path and a label. Make it a CSV with a header."
                )
            place = f"{file}, row {number}"
            if (image := find(file, name, place)) in found:
                raise UserError(
                    f"{place} lists an image that {found[image][0]} has listed already."
                )
            found[image] = file, class_name(cells[1], place)
    return found
