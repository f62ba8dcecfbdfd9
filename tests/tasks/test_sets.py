import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetscope.config.loading import load
from forgetscope.core.errors import UserError
from forgetscope.planning.checks import check
from forgetscope.planning.plan import Plan
from forgetscope.tasks.pool import Pool, every_pair
from forgetscope.tasks.sets import (
    draw,
    extremes_set,
    permuted_set,
    random_set,
)
from forgetscope.tasks.task import written
from support.helpers import DIGITS, noise_dataset, order, unit

THREE = Pool({0: "a", 1: "b", 2: "c"}, every_pair(range(3)))
TASKS = DIGITS.tasks


@given(st.integers(1, 40), st.integers(1, 7), st.integers(0, 99))
def test_random_sequences_are_distinct_and_a_larger_set_extends_a_smaller(size, length, seed):
    drawn = list(random_set(DIGITS, size, length, seed))
    assert len(drawn) == size
    assert all(len(set(sequence) & set(TASKS)) == length for sequence in drawn)
    assert list(random_set(DIGITS, size + 5, length, seed))[:size] == drawn


def test_every_task_is_as_likely_in_every_place():
    drawn = np.array([written(tasks).split() for tasks in random_set(DIGITS, 9000, 5, 0)])
    counts = np.array([(drawn == task.name).sum(axis=0) for task in TASKS])
    assert 140 < counts.min() < counts.max() < 260


def test_a_set_stops_at_the_sequences_that_exist():
    assert len(random_set(THREE, 120, 2, 0)) == 6


def test_permuted_is_every_order_of_one_task_set_shuffled():
    drawn = list(permuted_set(DIGITS, 120, 5, 0, [], []))
    assert sorted(drawn) == sorted(itertools.permutations(drawn[0]))
    assert len({sequence[0] for sequence in drawn[:30]}) == 5
    longer = permuted_set(DIGITS, 120, 7, 0, [], [])
    assert (len(longer), len(set(map(frozenset, longer)))) == (120, 1)


def test_featured_orders_come_first():
    drawn = permuted_set(DIGITS, 3, 5, 0, ["2v9", "0/4", "1v2"], [["1v2", "9v2", "0v4"]])
    assert next(iter(drawn)) == order("1v2 2v9 0v4")
    assert list(drawn.values()) == ["featured", "", ""]


def test_extremes_start_from_the_first_task_and_add_greedily():
    complexity = dict.fromkeys(TASKS, 5) | {
        unit("0v1"): 9,
        unit("3v5"): 8,
        unit("4v9"): 7,
        unit("1v6"): 1,
        unit("0v7"): 2,
    }
    assert extremes_set(DIGITS, 3, complexity.get) == {
        order("0v1 3v5 4v9"): "high",
        order("0v1 1v6 0v7"): "low",
        order("0v1 2v3 4v5"): "standard",
    }
    assert list(extremes_set(DIGITS, 6, complexity.get).values()) == ["high", "low"]
    assert extremes_set(DIGITS, 1, complexity.get) == {order("0v1"): "high and low and standard"}


def test_references_follow_the_extremes_under_their_names():
    references = {"theirs": ["3/5", "0v1"], "also": ["0v1", "2v3"]}
    orders = extremes_set(DIGITS, 2, references=references)
    assert list(orders.items())[2:] == [
        (order("0v1 2v3"), "standard and also"),
        (order("3v5 0v1"), "theirs"),
    ]
    with pytest.raises(UserError, match=r"references\.low: .*Choose another"):
        extremes_set(DIGITS, 2, references={"low": ["0v1"]})
    with pytest.raises(UserError, match=r"references\.mine: "):
        extremes_set(DIGITS, 2, references={"mine": ["0v11"]})


def test_the_predictors_sets_are_new_and_share_no_task():
    def drawn(name, **more):
        return set(draw(name, DIGITS, size=60, length=5, seed=0, **more))

    assert not drawn("random") & drawn("fresh_random")
    seen, unseen = (
        {task for sequence in drawn(name) for task in sequence}
        for name in ("seen_tasks", "unseen_tasks")
    )
    assert (len(seen), len(unseen), seen & unseen) == (30, 15, set())
    task_sets = [frozenset(sequence) for sequence in drawn("fresh_permuted", task_sets=3)]
    assert [task_sets.count(tasks) for tasks in set(task_sets)] == [20] * 3
    assert frozenset(next(iter(permuted_set(DIGITS, 1, 5, 0, [], [])))) not in task_sets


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
