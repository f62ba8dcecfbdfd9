"""Write the study's HTML report."""

from pathlib import Path

from forgetscope.core.paths import StudyFolder
from forgetscope.report.page import render
from forgetscope.runtime.script import run


@run
def main(
    folder: StudyFolder, html: Path, tables: list[str], stems: list[str], datasets: list[str]
) -> None:
    html.write_text(render(folder, tables, stems, datasets), encoding="utf-8")
