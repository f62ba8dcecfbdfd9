"""Write Table 1."""

from pathlib import Path

from forgetscope.core.tables import read_table, write_table
from forgetscope.report import table1
from forgetscope.runtime.script import run


@run
def main(correlations: Path, md: Path, tex: Path, csv: Path) -> None:
    shown = table1.entries(read_table(correlations))
    md.write_text(table1.markdown(shown), encoding="utf-8")
    tex.write_text(table1.latex(shown), encoding="utf-8")
    write_table(shown, csv)
