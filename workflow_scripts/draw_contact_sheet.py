"""Show a few images of each class."""

from pathlib import Path

import matplotlib.style

from forgetscope.data.dataset import Dataset
from forgetscope.report.figures.contact_sheet import draw_classes
from forgetscope.report.figures.style import STYLE
from forgetscope.runtime.script import run


@run
def main(images: Path, contact_sheet: Path, dataset: str) -> None:
    matplotlib.style.use(["default", STYLE])
    draw_classes(Dataset.load(images), dataset).savefig(contact_sheet)
