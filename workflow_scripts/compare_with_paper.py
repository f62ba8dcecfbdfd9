"""Write the tables of docs/reproduction.md."""

from pathlib import Path

from forgetscope.reproduction.files import Published
from forgetscope.reproduction.tables import all_tables
from forgetscope.script import run


def main(record: Path, md: Path) -> None:
    tables = all_tables(Published(record.parent))
    sections = (f"## {title}\n\n{table}" for title, table in tables.items())
    md.write_text("\n".join(sections), encoding="utf-8")


run(main)
