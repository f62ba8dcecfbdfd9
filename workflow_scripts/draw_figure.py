"""Draw one figure, and write the numbers behind it."""

from pathlib import Path
from typing import Any

import matplotlib.style

from forgetscope.config.figures import figure_of
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.report.figures.style import STYLE
from forgetscope.runtime.plugins import built_in
from forgetscope.runtime.script import run


@run
def main(
    folder: StudyFolder, pdf: Path, png: Path, csv: Path, stem: str, style: dict[str, Any]
) -> None:
    matplotlib.style.use(["default", STYLE, style])
    kind, subject = figure_of(stem)
    drawing = built_in(kind.code)(folder, subject)
    drawing.save(pdf, png)
    write_table(drawing.data, csv)
