"""Decode a dataset once, and list its unit tasks."""

from pathlib import Path

from forgetscope.config.schema import Reading
from forgetscope.data.sources import identify, read_source
from forgetscope.data.tasks import task_table
from forgetscope.errors import UserError
from forgetscope.script import run
from forgetscope.tables import write_table


def main(
    images: Path,
    tasks: Path,
    source: str,
    data_dir: Path,
    key: str,
    contents: str,
    options: Reading,
    train_per_class: int | None,
) -> None:
    dataset = read_source(source, data_dir, key, options)
    if identify(source, key) != contents:
        raise UserError(f"{key}: '{source}' changed during this run. Give the same command again.")
    dataset.save(images)
    write_table(task_table(dataset.capped(train_per_class)), tasks)


run(main)
