"""Write the study's HTML report."""

from pathlib import Path

from forgetscope.provenance import Provenance
from forgetscope.report.page import render
from forgetscope.script import run
from forgetscope.tables import read_table


def main(tables: list[Path], pictures: list[Path], record: Path, html: Path) -> None:
    study = Provenance.of_study(record.parent)
    jobs = filter(None, map(Provenance.read, record.parent.glob("provenance/**/*.json")))
    read = {path.stem: read_table(path) for path in tables}
    html.write_text(render(read, pictures, study, list(jobs)), encoding="utf-8")


run(main)
