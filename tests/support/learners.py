"""Small recipes, sequences and stand-ins for the tests of training."""

import pytest
import torch

from forgetscope.runtime.checkpoints import Checkpoint
from support.helpers import order, recipe

FEW = {"epochs": 4, "prediction_samples": 7}
RECIPES = {
    "si": recipe("si", epochs=3, batch_size=16),
    "si, one wide layer": recipe("si", [50], epochs=2, batch_size=32),
    "si, deep": recipe("si", [12, 9], epochs=2, batch_size=16, strength=3, damping=0.01),
    "si, cnn": recipe("si", [16], "cnn", epochs=1, batch_size=32),
    "vcl": recipe("vcl", **FEW),
    "vcl, deep": recipe("vcl", [12, 9], strength=0.5, learning_rate=0.01, **FEW),
    "vcl, weight samples": recipe("vcl", [12, 9], sampling="weights", weight_samples=3, **FEW),
    "coreset vcl": recipe("coreset_vcl", coreset_size=6, **FEW),
    "coreset vcl, k-center": recipe(
        "coreset_vcl", coreset_size=6, coreset_selection="k-center", **FEW
    ),
}
STEPS = {"epochs": 3, "batch_size": 16, "learning_rate": 0.01}
BASELINE_RECIPES = {
    "finetune": recipe("finetune", [12, 9], **STEPS),
    "ewc": recipe("ewc", [12, 9], strength=30, fisher_samples=11, **STEPS),
    "lwf": recipe("lwf", [12, 9], strength=0.7, temperature=3, **STEPS),
    "replay": recipe("replay", [12, 9], memory_size=41, **STEPS),
    "agem": recipe("agem", [12, 9], memory_size=41, **STEPS),
    "joint": recipe("joint", [12, 9], **STEPS),
}
ORDERS = [
    order("0v1 3v5 4v9"),
    order("0v1 4v9 3v5"),
    order("3v5 0v1 4v9"),
    order("2v7 3v5"),
    order("4v9"),
    order("0v1 3v5"),
]


class Bookkeeper:
    """A learner whose state is the tasks it has learned."""

    def __init__(self, stack_limit):
        self.stack_limit, self.stacks = stack_limit, []

    def start(self):
        return ()

    def learn(self, states, task):
        self.stacks.append([(*state, task.task) for state in states])
        return self.stacks[-1]

    def predict(self, states, task, images):
        assert len(states) <= self.stack_limit
        assert all(task in state for state in states)
        return torch.zeros(len(states), 2, len(images))


class KilledError(Exception):
    pass


class Fatal(Checkpoint):
    def offer(self, progress):
        self.save(progress)
        raise KilledError


def in_pieces(work, path):
    """The result of `work` when it is killed after each step, and how many steps it took."""
    for attempt in range(500):
        try:
            return work(Fatal(path)), attempt
        except KilledError:
            pass
    pytest.fail("it makes no progress")
