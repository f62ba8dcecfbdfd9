"""Show a few images of each class."""

from pathlib import Path

import matplotlib.style

from forgetscope.data.dataset import Dataset
from forgetscope.figures.contact_sheet import contact_sheet
from forgetscope.figures.style import STYLE
from forgetscope.script import run


def main(images: Path, png: Path) -> None:
    matplotlib.style.use(["default", STYLE])
    contact_sheet(Dataset.load(images), images.parent.name).savefig(png)


run(main)
