"""Join a dataset's orders with its embeddings."""

from pathlib import Path

import numpy as np

from forgetscope.script import run
from forgetscope.sequences.description import distance_table, sequence_table
from forgetscope.sequences.properties import TaskSpace
from forgetscope.tables import read_table, write_table
from forgetscope.task2vec.distance import Embeddings


def main(
    tasks: Path,
    orders: list[Path],
    embeddings: list[Path],
    priors: list[Path],
    sequences: Path,
    distances: Path,
    sets: list[tuple[str, int]],
    suffixes: list[str],
) -> None:
    table = read_table(tasks)
    spaces = {
        suffix: TaskSpace(list(table["task"]), Embeddings(*map(np.load, files)))
        for suffix, *files in zip(suffixes, embeddings, priors, strict=True)
    }
    drawn = {name: read_table(path) for (name, _), path in zip(sets, orders, strict=True)}
    write_table(sequence_table(drawn, spaces), sequences)
    names = dict(zip(table["task"], table["class_0"] + "/" + table["class_1"], strict=True))
    write_table(distance_table(spaces[""], names), distances)


run(main)
