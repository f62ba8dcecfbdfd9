"""Draw one set of sequences."""

from pathlib import Path
from typing import Any

import numpy as np

from forgetscope.data.tasks import Pool
from forgetscope.progress import log
from forgetscope.script import run
from forgetscope.sequences.sets import DRAWS, orders_table
from forgetscope.tables import read_table, write_table
from forgetscope.task2vec.distance import Embeddings


def main(
    tasks: Path,
    orders: Path,
    set_name: str,
    arguments: dict[str, Any],
    embeddings: Path | None = None,
    priors: Path | None = None,
) -> None:
    table = read_table(tasks)
    if embeddings and priors:
        complexities = Embeddings(np.load(embeddings), np.load(priors)).complexities()
        arguments["complexity"] = dict(zip(table["task"], complexities, strict=True))
    drawn = DRAWS[set_name](Pool.of_table(table), **arguments)
    if len(drawn) < arguments.get("size", 0):
        log.warning(f"{set_name}: only {len(drawn)} different sequences exist, so all are taken")
    write_table(orders_table(drawn), orders)


run(main)
