"""Decode a dataset once, and list its unit tasks."""

from pathlib import Path

from forgetscope.config.datasets import Reading
from forgetscope.core.errors import UserError
from forgetscope.core.tables import write_table
from forgetscope.data.sources import identify, read_source
from forgetscope.runtime.script import run
from forgetscope.tasks.choice import with_tasks
from forgetscope.tasks.pool import Pool


@run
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
    dataset = with_tasks(read_source(source, data_dir, key, options), options, None, key)
    if identify(source, key) != contents:
        raise UserError(f"{key}: '{source}' changed during this run. Run the study again.")
    dataset.save(images)
    write_table(Pool.of(dataset).table(dataset.capped(train_per_class)), tasks)
