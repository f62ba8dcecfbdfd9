"""Draw one figure, and write the numbers behind it."""

from pathlib import Path
from typing import Any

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
