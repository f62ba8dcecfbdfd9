import itertools
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from forgetscope.core.errors import UserError
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.scenarios import placed
from forgetscope.tasks.sets import random_set
from forgetscope.tasks.task import UnitTask
from forgetscope.training.block import part_of
from forgetscope.training.class_tasks import ClassTasks
from forgetscope.training.engine import Scored, train_sequences
from forgetscope.training.records import Block, read_record
from support import oracles
from support.helpers import CPU, DIGITS, coarse, noise_dataset, order, recipe, set_up
from support.learners import ORDERS, RECIPES, SCENARIOS, Bookkeeper, error_matrices, recorded

BLOCK = Block(setting="small", algorithm="mine", dataset="digits", set="random", seed=4, part=0)


@pytest.mark.parametrize("limit", [1, 7, 1000])
def test_each_prefix_is_trained_once_in_stacks_within_the_limit(limit):
    learner = Bookkeeper(limit)
    orders = list(itertools.permutations(order("0v1 0v2 0v3 1v2 1v3")))
    error_matrices(learner, orders, ClassTasks(noise_dataset(), CPU))
    fits = [fit for stack in learner.stacks for fit in stack]
    assert len(fits) == len(set(fits)) == 325
    assert max(map(len, learner.stacks)) <= limit
    if limit == 1000:
        assert len(learner.stacks) < 30
        assert any(len(set(map(len, stack))) > 1 for stack in learner.stacks)


@pytest.mark.parametrize("name", ["si", "si, cnn", "vcl", "vcl, weight samples", "coreset vcl"])
def test_errors_are_the_plain_loops_however_they_are_stacked_or_blocked(name, few_digits):
    few_digits = coarse(few_digits) if "cnn" in name else few_digits
    learner, feed, stream = set_up(RECIPES[name], few_digits)
    together = error_matrices(learner, ORDERS, feed)
    assert error_matrices(learner, ORDERS[::-1], feed) == together[::-1]
    for sequence, matrix in zip(ORDERS, together, strict=True):
        assert error_matrices(learner, [sequence], feed) == [matrix]
        assert oracles.plain_errors(RECIPES[name], sequence, feed, stream) == matrix


@pytest.mark.parametrize("name", ["si", "vcl", "coreset vcl"])
def test_a_seed_repeats_itself_and_differs_from_the_next(name, few_digits):
    def run(seed):
        block = BLOCK.model_copy(update={"seed": seed})
        return recorded(block, RECIPES[name], few_digits, ORDERS).sequences

    assert run(0) == run(0) != run(1)


@pytest.mark.parametrize(
    "chosen",
    [
        recipe("si", epochs=2, learning_rate=1e30),
        recipe("si", epochs=2, strength=1e35),
        recipe("vcl", epochs=3, learning_rate=1e30),
        recipe("coreset_vcl", epochs=3, coreset_size=4, initial_log_variance=200),
    ],
)
def test_a_run_that_diverges_is_recorded_as_all_wrong(chosen, few_digits, tmp_path):
    recorded(BLOCK, chosen, few_digits, [order("0v1 3v5")]).write(tmp_path / "e.json")
    record = read_record(tmp_path / "e.json")
    [run] = record.sequences
    assert run.diverged
    assert not any(record.by_fold["last"])
    assert run.errors[-1] == [1, 1]
    assert all(counts.wrong_at_end == counts.tested > 0 for counts in record.classes.values())


def most_alive(orders, stack_limit=1, mixes_tasks=False):

    class State:
        pass

    class Census(Bookkeeper):
        alive, most = weakref.WeakSet(), 0

        def learn(self, states, *tasks):
            self.alive |= (made := [State() for _ in states])
            self.most = max(self.most, len(self.alive))
            return made

        def predict(self, states, task, images):
            return torch.zeros(len(states), 2, len(images))

    learner = Census(stack_limit, mixes_tasks)
    error_matrices(
        learner, list(orders), ClassTasks(noise_dataset(classes=30, train=1, test=1), CPU)
    )
    return learner.most


def test_large_models_do_not_pile_up_waiting_for_their_tests():
    """Sequences that come to the same task learn it in a row, so more than one is under way."""
    assert 45 < most_alive(random_set(DIGITS, 120, 5, 0)) <= 80


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_class_orders_are_walked_one_at_a_time(scenario):
    rng, pool = np.random.default_rng(0), Pool({}, [], cut=[6] * 5)
    orders = [placed(pool.cut_up(rng.permutation(30)), scenario) for _ in range(60)]
    assert most_alive(orders) <= 2


def test_class_orders_fill_stacks_and_more_of_them_keep_no_more_models_alive():
    rng, pool = np.random.default_rng(0), Pool({}, [], cut=[6] * 5)
    orders = [placed(pool.cut_up(rng.permutation(30)), "class") for _ in range(400)]
    assert most_alive(orders[:100], 5, True) == most_alive(orders, 5, True) <= 50

    class Counter(Bookkeeper):
        def predict(self, states, task, images):
            return torch.zeros(len(states), 2, len(images))

    learner = Counter(5, mixes_tasks=True)
    error_matrices(learner, orders[:100], ClassTasks(noise_dataset(30, train=1, test=1), CPU))
    assert list(map(len, learner.stacks)) == [5] * 100


class Text(SimpleNamespace):
    _table = None

    def __len__(self):
        return len(self.description.name)


class Texts:
    """Tasks with no classes, each with two metrics, that are tested before they are learned too."""

    def train(self, task):
        return Text(description=task)

    def size(self, task):
        return len(task.name)

    def tests(self, learner, learned):
        return ["law", "news"]

    def score(self, test, learner, models):
        times = (sum(task.name == test for task in model.state) for model in models)
        return [Scored({(test, "perplexity"): 9 - n, (test, "rouge"): n}) for n in times]

    def errors_so_far(self, learner, learned, states):
        raise AssertionError("nothing is tested inside a task")

    def completed(self, run, details):
        return run


def test_the_engine_gives_rows_of_whatever_the_tasks_score():
    law, news = (UnitTask(name, ()) for name in ("law", "news"))
    [[_, run]] = train_sequences([Bookkeeper(2)], [(law, law), (law, news)], Texts())
    assert run.tasks == ["law", "news"]
    assert [row for row in run.scores if row.task == "news"] == [
        (1, 3, "news", "perplexity", 9),
        (1, 3, "news", "rouge", 0),
        (2, 7, "news", "perplexity", 8),
        (2, 7, "news", "rouge", 1),
    ]


def test_parts_cover_a_set_once():
    parts = [part_of(ORDERS[:5], 4, part) for part in range(3)]
    assert list(map(len, parts)) == [4, 1, 0]
    assert sorted(itertools.chain(*parts)) == sorted(ORDERS[:5])


def test_a_cell_trains_on_its_own_cap(mnist):
    capped = RECIPES["si"].model_copy(update={"train_per_class": 20})
    ours = recorded(BLOCK, capped, mnist, ORDERS[:1])
    assert ours.sequences == recorded(BLOCK, RECIPES["si"], mnist.capped(20), ORDERS[:1]).sequences


def test_a_record_holds_whole_matrices_and_reads_back(tmp_path, few_digits):
    record, path = recorded(BLOCK, RECIPES["si"], few_digits, ORDERS), tmp_path / "e.json"
    record.write(path)
    assert read_record(path) == record
    assert list(map(len, record.sequences[0].errors)) == [1, 2, 3]
    assert record.versions["numpy"] == np.__version__
    assert record.settings["learner"]["epochs"] == 3

    path.write_text(path.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(UserError, match=r"format 99.*Upgrade"):
        read_record(path)
    path.write_text(path.read_text()[:50])
    with pytest.raises(UserError, match="damaged"):
        read_record(path)
