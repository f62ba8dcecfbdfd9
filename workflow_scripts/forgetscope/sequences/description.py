"""The tables that describe a dataset's sequences and tasks."""

from collections.abc import Mapping

import pandas as pd

from forgetscope.sequences.properties import PROPERTIES, TaskSpace

# Every other column of sequences.csv is a property.
KEY_COLUMNS = ["set", "sequence", "label", "length"]


def sequence_table(
    orders: Mapping[str, pd.DataFrame], spaces: Mapping[str, TaskSpace]
) -> pd.DataFrame:
    """Each set's orders with their properties. A space's key is the suffix of its columns."""
    table = pd.concat([own.assign(set=name) for name, own in orders.items()], ignore_index=True)
    sequences = [sequence.split() for sequence in table["sequence"]]
    columns = {
        name + suffix: [measure(sequence, space) for sequence in sequences]
        for suffix, space in spaces.items()
        for name, measure in PROPERTIES.items()
    }
    return table.assign(length=list(map(len, sequences)))[KEY_COLUMNS].assign(**columns)


def distance_table(space: TaskSpace, class_names: Mapping[str, str]) -> pd.DataFrame:
    """One row a task: its classes' names, C(t), and its distance to every task."""
    return pd.DataFrame(
        {"task": task, "name": class_names[task], "complexity": space.complexity(task)}
        | {other: space.distance(task, other) for other in space.tasks}
        for task in space.tasks
    )
