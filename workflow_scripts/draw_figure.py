"""Draw one figure, and write the numbers behind it."""

from pathlib import Path
from typing import Any

# Saving would import these, but up here the server does so for all figures.
import fontTools.subset  # type: ignore[import-untyped]  # noqa: F401
import matplotlib.backends.backend_agg
import matplotlib.backends.backend_pdf  # noqa: F401

from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.report.figures.style import draw
from forgetscope.runtime.script import run


@run
def main(
    folder: StudyFolder, pdf: Path, png: Path, csv: Path, stem: str, style: dict[str, Any]
) -> None:
    with draw(folder, stem, style) as drawing:
        drawing.save(pdf, png)
    write_table(drawing.data, csv)
