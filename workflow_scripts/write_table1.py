"""Write Table 1."""

from pathlib import Path

from forgetscope.figures import table1
from forgetscope.script import run
from forgetscope.tables import read_table, write_table


def main(correlations: Path, md: Path, tex: Path, csv: Path) -> None:
    shown = table1.entries(read_table(correlations))
    md.write_text(table1.markdown(shown), encoding="utf-8")
    tex.write_text(table1.latex(shown), encoding="utf-8")
    write_table(shown, csv)


run(main)
