"""What may explain a class's error: when it came, and when the classes that are like it did.

A task's *age* is how many tasks came after it. These features were chosen with replay on
Banking77's vectors.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forgetscope.properties.task2vec.distance import Floats

AGES = (0, 1, 2, 4, 8, 16)  # where each span of ages begins
PAIRS = 300  # the most confused ones have terms of their own
SHARPNESS = 8  # of the soft maximum that finds a class's nearest rival
# The groups that no reordering of the tasks changes.
OF_THE_GROUPING = ("in its task", "at its rank", "rival in its task", "rival at its rank")


class ClassSimilarity(NamedTuple):
    """This holds what the data say of each two classes, by their numbers."""

    likeness: pd.DataFrame
    confusion: pd.DataFrame


class ClassFeatures:
    def __init__(self, likeness: Floats, confusion: Floats, length: int) -> None:
        others = 1 - np.eye(len(likeness))
        self._hardness, confusion = 1 - confusion.diagonal(), confusion * others
        roots = np.sqrt(confusion)  # so that rare mistakes count too
        self._tables = np.array([roots, roots.T, likeness * others / 4], np.float32)  # of one size
        self._rivalry = (np.exp(SHARPNESS * likeness) * others).astype(np.float32)
        both_ways = np.sqrt(confusion + confusion.T)
        pairs = np.argsort(-both_ways.round(9), axis=None, kind="stable")[: int(others.sum())]
        self._victims, self._rivals = np.divmod(pairs[:PAIRS], len(others))
        self._closeness = both_ways[self._victims, self._rivals].astype(np.float32)
        self._length, self._spans = length, sum(age < length for age in AGES)

    def __call__(self, ages: Any, shares: Any) -> dict[str, Any]:
        """Return groups of features, each with the shape (rows, errors, features).

        `ages` are by row and class, and negative where it has not come. Each error is a mean over
        classes, whose `shares` in it are by row, error and class.
        """
        classes, is_there = np.arange(ages.shape[1]), ages >= 0
        spans = _one_hot(np.digitize(ages, AGES) - 1, self._spans)
        is_beside = ages[:, :, None] == ages[:, None]
        ranks = (is_beside & (classes < classes[:, None])).sum(axis=2)  # under `domain`, the labels
        has_my_rank = ranks[:, :, None] == ranks[:, None]

        weights = (shares[:, :, None] * spans.mT[:, None]).reshape(len(ages), -1, len(classes))

        def by_age(values: Any) -> Any:
            """Return the values' share in each error, apart for each span of the class's age."""
            return (weights @ values).reshape(*shares.shape[:2], -1)

        rivals = np.log1p(self._rivalry @ spans.cumsum(axis=2))  # the nearest, up to each age
        roots, attraction, likeness = self._tables
        in_its_task = np.einsum("rab,tab->rat", is_beside.astype(np.float32), self._tables)
        at_its_rank = [(has_my_rank * table) @ spans for table in (roots, likeness)]
        of_the_grouping = {
            "in its task": in_its_task,
            "at its rank": np.dstack([by_span.sum(axis=2) for by_span in at_its_rank]),
        }
        of_similarity = {  # whose coefficients all classes of an age share
            "nearest rivals": rivals,
            "nearest rivals, squared": rivals**2,
            "nearest rivals of hard classes": rivals * self._hardness[:, None].astype(np.float32),
            "confusion": roots @ spans,
            "attraction": attraction @ spans,
            "likeness": likeness @ spans,
            "in its task, by age": in_its_task,
            "confusion at its rank": at_its_rank[0],
            "likeness at its rank": at_its_rank[1],
        }
        of_classes = {  # with a coefficient for each class
            "class": is_there,
            "last class": ages == 0,
            "last class but one": ages == 1,
            "first class": ages == ages.max(axis=1, keepdims=True),
            "age of a class": ((ages > 0) * (ages / self._length - 0.5)).astype(np.float32),
        }
        mine, its = ages[:, self._victims], ages[:, self._rivals]
        is_one_label = (ranks[:, self._victims] == ranks[:, self._rivals]) & (its >= 0)
        of_pairs = {  # with a coefficient for each of the most confused pairs
            "rival in its task": its == mine,
            "rival to come": its < 0,
            "rival later": (its >= 0) & (its < mine),
            "rival last": (its == 0) & (mine > 0),
            "rival last but one": (its == 1) & (mine > 1),
            "rival at its rank": is_one_label,
        }
        of_victims = shares[:, :, self._victims] * self._closeness
        of_the_older = shares @ (ages > 0)[:, :, None]
        return (
            {name: shares @ values for name, values in of_the_grouping.items()}
            | {name: by_age(values) for name, values in of_similarity.items()}
            | {name: shares * values[:, None] for name, values in of_classes.items()}
            | {name: of_victims * values[:, None] for name, values in of_pairs.items()}
            | {f"harm at {age}": of_the_older * (ages == age)[:, None] for age in (0, 1)}
        )


def _one_hot(numbers: Any, count: int) -> Any:
    return (numbers[..., None] == np.arange(count)).astype(np.float32)
