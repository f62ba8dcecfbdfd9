"""A grid grows until its best candidate lies inside, and no further than it may."""

import math

import pytest

from forgetscope.analysis.tuning import tuning_table
from forgetscope.config.algorithms import combinations
from forgetscope.config.plugins import UserFile
from forgetscope.config.study import Entrant, Recipe
from forgetscope.core.paths import StudyFolder
from forgetscope.training import widening
from forgetscope.training.block import Trainer
from forgetscope.training.candidates import trial_table
from forgetscope.training.grids import HIGH, LOW, Tuned, mean_errors
from forgetscope.training.records import Block
from support.helpers import order, recipe

OWN = """
from forgetscope import Method

class Mine(Method):
    rank = 2
    pull = 0.5
    weight: float = 1
    buffer_size: int = 10
    share: float = 0.5

    def setup(self):
        assert self.share <= 0.8

    def before_task(self, task):
        assert self.weight < 50
"""


def own(folder):
    (folder / "mine.py").write_text(OWN)
    entry = {"method": "own", "plugin": UserFile.named(str(folder / "mine.py")), "settings": {}}
    return Recipe(network={"kind": "mlp", "hidden": []}, learner=entry)


def widened(chosen, grid, error, limit=5):
    """Returns the trials, and checks that no candidate was tried twice."""
    tried = []

    def errors_of(part):
        tried.extend(combinations(part))
        return [error(**values) for values in combinations(part)]

    listed = Tuned(listed=grid, grid=grid, errors=errors_of(grid))
    trials = widening.widened(listed, chosen.varied(grid)[0], (4,), limit, errors_of, "")
    assert len(tried) == len(trials.errors)
    assert trials.errors == [error(**values) for values in combinations(trials.grid)]
    return trials


def least_at(**best):
    return lambda **values: sum(abs(math.log(values[key] / best[key])) for key in best) / 99


@pytest.mark.parametrize(
    ("values", "side", "is_whole", "following"),
    [
        ([0.001, 0.01], HIGH, False, [0.1, 1]),
        ([0.03, 0.1, 0.3], HIGH, False, [1, 3, 10]),
        ([0.001, 0.003, 0.01], LOW, False, [0.0003, 0.0001]),
        ([0, 0.1, 1], HIGH, False, [10]),
        ([0.2, 0.4, 0.6], HIGH, False, [0.8, 1]),
        ([0.2, 0.4, 0.6], LOW, False, [0.1]),
        ([-8, -6], HIGH, False, [-4, -2, -1]),
        ([-8, -6], LOW, False, [-10]),
        ([1, 1e30], LOW, False, [0.01]),
        ([1, 10, 100], LOW, False, [0.1]),
        ([32, 64, 128], HIGH, True, [256, 512, 1024]),
        ([3, 4, 5], LOW, True, [2, 1, None]),
        ([5, 50], LOW, True, [1, None]),
    ],
)
def test_a_grid_goes_on_as_it_began(values, side, is_whole, following):
    for expected in following:
        assert next(widening.beyond(values, side, is_whole), None) == expected
        values = sorted([*values, expected or 0])


def test_several_keys_grow_until_the_choice_is_inside():
    grid = {"learning_rate": [0.001, 0.01], "strength": [1, 10, 100]}
    trials = widened(recipe("ewc"), grid, least_at(learning_rate=1, strength=0.1))
    best = trials.chosen(recipe("ewc")).learner
    assert (best.learning_rate, best.strength, trials.edges) == (1, 0.1, [])
    assert (trials.grid["learning_rate"][-1], trials.grid["strength"][0]) == (10, 0.01)


def test_an_edge_that_remains_at_the_limit_is_in_the_table():
    trials = widened(recipe("ewc"), {"strength": [1, 10]}, least_at(strength=1e9), limit=2)
    table = tuning_table([(Entrant("a", "b", "B", ""), trials)])
    assert list(table["strength"]) == [1, 10, 100, 1000]
    assert list(table["note"]) == ["", "", "added", "added"]
    assert list(table["edge"]) == ["", "", "", "strength"]


@pytest.mark.parametrize(
    ("method", "key", "values", "best", "last", "is_edge"),
    [
        ("online_ewc", "gamma", [0.5, 0.9], 9, 1, False),
        ("finetune", "momentum", [0.5, 0.9], 0.9, 0.99, False),
        ("er", "memory_size", [100, 200], 1e9, 200, True),
        ("er", "epochs", [1, 2], 1e9, 2, True),
        ("er", "batch_size", [8, 16], 32, 64, False),
        (None, "rank", [2, 3], 4, 5, False),
        (None, "pull", [2, 3], 4.5, 6.75, False),
        (None, "buffer_size", [10, 20], 1e9, 20, True),
        (None, "share", [0.2, 0.4], 9, 0.8, False),
    ],
)
def test_a_value_stays_in_its_range_and_a_budget_is_never_raised(
    method, key, values, best, last, is_edge, tmp_path
):
    chosen = recipe(method, optimizer="sgd") if method else own(tmp_path)
    trials = widened(chosen, {key: values}, least_at(**{key: best}))
    assert (trials.grid[key][-1], bool(trials.edges)) == (last, is_edge)


def test_a_grid_is_left_behind_if_it_all_diverges_or_learns_nothing():
    def error(learning_rate):
        return {0.0001: 0.5, 0.001: 0.501, 0.01: 0.3, 0.1: 0.1, 1: 0.2}.get(learning_rate)

    for rates in ([10, 100], [0.0001, 0.001]):
        trials = widened(recipe("er"), {"learning_rate": rates}, error)
        assert trials.chosen(recipe("er")).learner.learning_rate == 0.1


@pytest.mark.parametrize("error", [None, 0.5, 0])
def test_an_added_value_must_do_better_to_be_chosen(error):
    trials = widened(recipe("er"), {"learning_rate": [1, 10]}, lambda **_: error)
    assert trials.chosen(recipe("er")).learner.learning_rate == 1


def test_a_users_error_on_an_added_value_leaves_the_edge(few_digits, tmp_path):
    chosen, orders = own(tmp_path), [order("0v1 2v3")]
    block = Block(setting="a", algorithm="b", dataset="c", set="tuning", seed=3, part=0)
    trainer = Trainer(StudyFolder(tmp_path / "mine"), few_digits, "cpu")

    def errors_of(grid):
        return mean_errors([trial_table(trainer, block, chosen.varied(grid), orders)])

    grid = {"weight": [0.1, 1]}
    listed = Tuned(listed=grid, grid=grid, errors=[1, 0.9])
    trials = widening.widened(listed, chosen, few_digits.image_shape, 5, errors_of, "")
    assert (trials.grid, trials.edges) == ({"weight": [0.1, 1, 10]}, [("weight", HIGH)])
