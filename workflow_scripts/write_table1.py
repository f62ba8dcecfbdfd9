"""Write Table 1."""

from pathlib import Path

from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import write_table
from forgetscope.report import table1
from forgetscope.report.labels import Titles
from forgetscope.runtime.script import run


@run
def main(folder: StudyFolder, md: Path, tex: Path, csv: Path) -> None:
    shown = table1.entries(folder.table("correlations"), Titles.read(folder))
    md.write_text(table1.markdown(shown), encoding="utf-8")
    tex.write_text(table1.latex(shown), encoding="utf-8")
    write_table(shown, csv)
