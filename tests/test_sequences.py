import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetscope.config.loading import load
from forgetscope.data.tasks import unit_tasks
from forgetscope.errors import UserError
from forgetscope.planning.checks import check
from forgetscope.planning.plan import Plan
from forgetscope.sequences.description import sequence_table
from forgetscope.sequences.properties import TaskSpace
from forgetscope.sequences.sets import (
    custom_set,
    extremes_set,
    orders_table,
    permuted_set,
    random_set,
)
from forgetscope.task2vec.distance import Embeddings, distance
from helpers import noise_dataset

DIGITS = {number: str(number) for number in range(10)}
THREE = {0: "a", 1: "b", 2: "c"}
TASKS = unit_tasks(DIGITS)


@given(st.integers(1, 40), st.integers(1, 7), st.integers(0, 99))
def test_random_sequences_are_distinct_and_a_larger_set_extends_a_smaller(size, length, seed):
    drawn = list(random_set(DIGITS, size, length, seed))
    assert len(drawn) == size
    assert all(len(set(order) & set(TASKS)) == length for order in drawn)
    assert list(random_set(DIGITS, size + 5, length, seed))[:size] == drawn


def test_every_task_is_as_likely_in_every_place():
    drawn = np.array(list(random_set(DIGITS, 9000, 5, 0)))
    counts = np.array([(drawn == task).sum(axis=0) for task in TASKS])
    assert 140 < counts.min() < counts.max() < 260


def test_a_set_stops_at_the_sequences_that_exist():
    assert len(random_set(THREE, 120, 2, 0)) == 6


def test_permuted_is_every_order_of_one_task_set_shuffled():
    drawn = list(permuted_set(DIGITS, 120, 5, 0, [], []))
    assert sorted(drawn) == sorted(itertools.permutations(drawn[0]))
    assert len({order[0] for order in drawn[:30]}) == 5
    longer = permuted_set(DIGITS, 120, 7, 0, [], [])
    assert (len(longer), len(set(map(frozenset, longer)))) == (120, 1)


def test_featured_orders_come_first():
    drawn = permuted_set(DIGITS, 3, 5, 0, ["2v9", "0/4", "1v2"], [["1v2", "9v2", "0v4"]])
    assert next(iter(drawn)) == ("1v2", "2v9", "0v4")
    assert list(drawn.values()) == ["featured", "", ""]


def test_extremes_start_from_the_first_task_and_add_greedily():
    complexity = dict.fromkeys(TASKS, 5) | {"0v1": 9, "3v5": 8, "4v9": 7, "1v6": 1, "0v7": 2}
    assert extremes_set(DIGITS, 3, complexity) == {
        ("0v1", "3v5", "4v9"): "high",
        ("0v1", "1v6", "0v7"): "low",
        ("0v1", "2v3", "4v5"): "standard",
    }
    assert list(extremes_set(DIGITS, 6, complexity).values()) == ["high", "low"]
    assert extremes_set(DIGITS, 1, complexity) == {("0v1",): "high and low and standard"}


def test_properties_are_equations_1_and_4():
    embeddings = Embeddings(*np.random.default_rng(0).lognormal(size=(2, 45, 30)))
    e, e0 = (dict(zip(TASKS, part, strict=True)) for part in embeddings)
    orders = {
        "custom": orders_table(custom_set(DIGITS, [["3v5", "0v1", "4v9"]])),
        "permuted": orders_table(permuted_set(DIGITS, 120, 5, 0, [], [])),
    }
    table = sequence_table(orders, {"": TaskSpace(TASKS, embeddings)})
    first, permuted = table.iloc[0], table[table["set"] == "permuted"]
    total = sum(distance(e[task], e0[task]) for task in ("3v5", "0v1", "4v9"))
    assert first["total_complexity"] == pytest.approx(total)
    steps = distance(e["3v5"], e["0v1"]) + distance(e["0v1"], e["4v9"])
    assert first["sequential_heterogeneity"] == pytest.approx(steps)
    assert permuted["total_complexity"].nunique() == 1
    assert permuted["sequential_heterogeneity"].nunique() == 60  # an order ties with its reverse


@pytest.mark.parametrize(
    ("sequences", "cell", "message"),
    [
        ({"length": 7}, {}, r"sequences\.length: .* Set it to 6 or less"),
        ({"custom": ["0v1", "0v9"]}, {}, r"custom, sequence 2: .* no class '9'"),
        ({"custom": ["0v1 1/0"]}, {}, "0v1 occurs twice"),
        ({"custom": ["0v1", "0/1"]}, {}, "listed twice"),
        ({"task_set": "0v1 0v2", "featured": ["0v1 0v3"]}, {}, r"sequences\.featured"),
        ({}, {"network": {"kind": "cnn"}}, r"mine\.network: .*6×6"),
        ({}, {"method": "coreset_vcl", "coreset_size": 24}, r"mine\.coreset_size: .*24 images"),
    ],
)
def test_mistakes_that_only_the_data_reveals(sequences, cell, message):
    study = {
        "datasets": {"noise": {"source": "mnist"}},
        "sequences": sequences,
        "settings": {"a": {"dataset": "noise", "algorithms": {"mine": {"method": "si"} | cell}}},
    }
    plan = Plan.of(load({"study": "a", "studies": {"a": study}}))
    with pytest.raises(UserError, match=message):
        check(plan, "noise", noise_dataset().outline())
