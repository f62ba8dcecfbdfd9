import itertools
import os
import sys
from functools import partial

import numpy as np
import pytest
import torch

from forgetscope.models.penalty import QuadraticPenalty
from forgetscope.models.stacked import sparse
from forgetscope.models.stacked.optimizer import StackOptimizer
from forgetscope.models.stacked.passes import Passes
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.pool import task_named
from forgetscope.tasks.scenarios import placed
from forgetscope.training.backends import stacked
from support.helpers import CPU, noise_dataset, order, recipe, set_up
from support.learners import ALL_RECIPES, SCENARIOS, assert_matches_plain_loop, under
from support.workflows import output_of

PRODUCT = """
import numpy as np
from forgetscope.models.stacked.kernels.sparse import sparse_product
print(sparse_product(3, np.dtype("float32")).cache_hits)
"""


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    def use():
        monkeypatch.setattr(stacked, "passes_for", Passes)
        monkeypatch.setattr(
            StackOptimizer, "step", lambda self, models=slice(0, 1): self.step_in_pytorch(models)
        )

    return use


def test_a_kernel_is_compiled_once_for_each_kind_of_processor(tmp_path):
    def was_kept(**more):
        variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path)} | more
        return int(output_of([sys.executable, "-c", PRODUCT], env=variables))

    assert [was_kept(), was_kept(NUMBA_CPU_NAME="generic"), was_kept()] == [0, 0, 1]
    assert [len(list(folder.rglob("*.nbc"))) for folder in tmp_path.glob("*/*")] == [1, 1]


@pytest.mark.parametrize("name", ["si", "ewc", "lwf", "er", "derpp", "agem", "joint"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_in_pytorch_a_stack_matches_the_plain_loop(as_on_a_gpu, few_digits, name, scenario):
    as_on_a_gpu()
    turned = [tuple(task_named(n, (1, 4)) for n in text.split()) for text in ("p1 r30", "r30 p2")]
    for orders in (turned, [order("0v1 3v5"), order("4v9 0v1")]):
        assert_matches_plain_loop(under(scenario, ALL_RECIPES[name]), few_digits.capped(9), orders)


@pytest.mark.parametrize("hidden", [[], [1], [20], [23], [130, 9]])
@pytest.mark.parametrize("images", ["sparse", "dense", "turned"])
@pytest.mark.parametrize("method", ["er", "er_ace"])  # whose head is one of cosines
def test_in_float32_the_passes_are_their_twins_up_to_rounding(
    as_on_a_gpu, few_digits, hidden, images, method
):
    data = noise_dataset(10) if images == "dense" else few_digits
    tasks = order("0v1v2 3v5")
    if images == "turned":
        tasks = tuple(task_named(name, (1, 4, 6)) for name in ("p1", "r30"))

    # The cosine of a single feature is ±1, so its gradient is nothing but rounding.
    dtype = torch.float64 if (method, hidden) == ("er_ace", [1]) else torch.float32

    def weights():
        chosen = recipe(
            method, hidden, epochs=2, batch_size=16, optimizer="sgd", learning_rate=0.03
        )
        learner, feed, _ = set_up(under("class", chosen), data, dtype=dtype)
        states = [learner.start()]
        for task in placed(tasks, "class"):
            states = learner.learn(states, feed.train(task))
        return states[0].model.weights

    fast = weights()
    as_on_a_gpu()
    torch.testing.assert_close(weights(), fast, rtol=0, atol=1e-6)


@pytest.mark.parametrize("settings", [{}, {"optimizer": "sgd", "momentum": 0.9}])
def test_the_optimisers_are_their_twins_to_the_last_bit(as_on_a_gpu, monkeypatch, settings):
    # PyTorch's roots on a CPU are often off in the last place.
    monkeypatch.setattr(torch.Tensor, "sqrt", lambda x: torch.from_numpy(np.sqrt(x.numpy())))

    def result():
        start, anchor, stiffness, *gradients = Stream((0,), CPU).normal((9, 3, 101))
        chosen = recipe("si", **settings).learner
        optimiser = StackOptimizer(
            start, chosen, QuadraticPenalty(anchor, stiffness.abs()), tracks_path=True
        )
        for step, gradient in enumerate(gradients):
            optimiser.gradient.copy_(gradient)
            optimiser.step(slice(step % 2, 3))
        return optimiser.result(), optimiser.path

    fast = result()
    as_on_a_gpu()
    torch.testing.assert_close(result(), fast, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_sparse_product_is_the_dense_one(dtype):
    draw = partial(torch.randn, generator=torch.Generator().manual_seed(0), dtype=dtype)
    # Odd and even numbers of rows, and sizes on both sides of a tile and a block.
    shapes = itertools.product([1, 2, 17, 48], [1, 16, 50], [1, 32, 33, 100])
    cases = [(draw(rows, width).relu(), draw(width, units).T) for rows, width, units in shapes]

    products = [sparse.SparseRows.of(rows).times_transposed(matrix) for rows, matrix in cases]
    torch.testing.assert_close(products, [matrix @ rows.T for rows, matrix in cases])


@pytest.mark.parametrize("name", ["er", "derpp"])
def test_threads_share_out_a_stacks_models(few_digits, name, monkeypatch):
    def weights(threads):
        monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
        learner, feed, _ = set_up(under("class", ALL_RECIPES[name]), few_digits.capped(9))
        states = [learner.start(Stream((seed,), CPU, torch.float64)) for seed in range(5)]
        for task in placed(order("0v1 3v5"), "class"):
            states = learner.learn(states, feed.train(task))
        return torch.stack([state.model.weights for state in states])

    assert torch.equal(weights(3), weights(1))


def test_a_test_that_skips_black_pixels_gives_the_same_scores(few_digits, monkeypatch):
    learner, feed, _ = set_up(recipe("finetune", [130, 9], epochs=5), few_digits)
    [task], starts = (
        placed(order("3v5"), "task"),
        [learner.start(Stream((n,), CPU, torch.float64)) for n in (0, 1)],
    )
    given = learner.learn(starts, feed.train(task)), task, feed.test(task)[0]
    scores = learner.predict(*given)
    monkeypatch.setattr(sparse, "SPARSE_BELOW", 0)
    monkeypatch.setattr(sparse.SparseRows, "of", None)
    torch.testing.assert_close(scores, learner.predict(*given))
