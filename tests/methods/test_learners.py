from dataclasses import replace

import numpy as np
import pytest
import torch

from forgetscope.config.networks import NetworkSettings
from forgetscope.methods.vcl import chunk_sizes
from forgetscope.models.architecture import Architecture
from forgetscope.models.stacked import gaussians
from forgetscope.models.stacked.networks import MLP
from forgetscope.models.stacked.shared_inputs import SharedInputs
from forgetscope.runtime.streams import Stream
from support.helpers import CPU, coarse, needs_cuda, noise_dataset, order, recipe, set_up
from support.learners import (
    METHOD_RECIPES,
    RECIPES,
    after,
    assert_matches_plain_loop,
    error_matrices,
    under,
)
from support.oracles import plain_run


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("name", RECIPES)
def test_matches_the_plain_loop(name, device, few_digits):
    few_digits = coarse(few_digits) if "cnn" in name else few_digits
    orders = [order("0v1 3v5 1v7"), order("4v9 3v5 1v7")]
    stacks = assert_matches_plain_loop(RECIPES[name], few_digits, orders, torch.device(device))
    assert list(map(len, stacks)) == ([1, 1, 2, 2] if "vcl" in name else [2, 2, 2])


@pytest.mark.parametrize("name", METHOD_RECIPES)
def test_a_method_matches_the_plain_loop(name, few_digits):
    assert_matches_plain_loop(METHOD_RECIPES[name], few_digits, [order("0v1 3v5v8 1v7 4v9")])


@pytest.mark.parametrize("scenario", ["task", "class"])
@pytest.mark.parametrize("name", ["si", "vcl", "ewc", "replay", "derpp", "agem"])
@pytest.mark.parametrize(
    "optimiser",
    [
        {"optimizer": "sgd"},
        {"optimizer": "sgd", "momentum": 0.8},
        {"optimizer": "sgd", "momentum": 0.5, "weight_decay": 0.1},
        {"weight_decay": 0.1},
    ],
)
def test_the_optimisers_are_torchs(optimiser, name, scenario, few_digits):
    settings = (RECIPES | METHOD_RECIPES)[name].learner.model_dump() | optimiser
    chosen, orders = under(scenario, recipe(**settings)), [order("0v1 3v5"), order("4v9 0v1")]
    assert_matches_plain_loop(chosen, coarse(few_digits.capped(11)), orders)


@pytest.mark.parametrize("name", ["vcl", "vcl, weight samples"])
def test_chunks_add_up_to_the_whole_batch(name, mnist, few_digits):
    dataset = replace(mnist, test=few_digits.test)
    assert 2 * dataset.train.size_of(0) > chunk_sizes(CPU)[0]
    assert_matches_plain_loop(RECIPES[name], dataset, [order("0v1 3v5")])


@pytest.mark.parametrize("name", ["si", "si, cnn", "vcl", "coreset vcl"])
def test_tasks_of_three_classes_on_dense_colour_images(name):
    dataset = noise_dataset(classes=5, shape=(3, 11, 13))
    assert_matches_plain_loop(RECIPES[name], dataset, [order("0v1v2 2v3v4"), order("0v4 2v3v4")])


def test_si_at_strength_zero_is_fine_tuning(few_digits):
    sequence = order("0v1 3v5 4v9")

    def si(strength):
        return recipe("si", epochs=3, batch_size=16, strength=strength)

    # At strength zero, the plain loop has no penalty at all.
    tuned, _ = plain_run(si(0), sequence, few_digits, Stream((0,), CPU, torch.float64))

    def gap(strength):
        return (after(si(strength), few_digits, sequence)[1][0] - tuned[-1][0]).abs().max()

    assert gap(0) < 1e-9
    assert gap(1) > 1e-3


def test_si_forgets_less_than_fine_tuning(mnist):
    orders = [
        order("0v1 2v3 4v5 6v7 8v9"),
        order("3v5 4v9 7v9 2v7 5v8"),
        order("2v8 0v6 3v8 1v7 5v6"),
    ]

    def forgetting(strength):
        chosen = recipe("si", [20], epochs=20, strength=strength)
        learner, feed, _ = set_up(chosen, mnist, dtype=torch.float32)
        matrices = error_matrices(learner, orders, feed)
        return np.mean([rows[-1][i] - rows[i][i] for rows in matrices for i in range(4)])

    fine_tuning = forgetting(0)
    assert fine_tuning > 0.01
    assert forgetting(1) < fine_tuning / 2


def test_sampling_activations_gives_the_distribution_of_sampling_weights():
    stream, network = Stream((0,), CPU), MLP(Architecture.of(NetworkSettings(hidden=[6, 4]), (5,)))
    shapes = network.trunk_shapes + network.head_shapes(2)
    means = [stream.at(index).normal((1, *shape)) for index, shape in enumerate(shapes)]
    variances = [torch.full_like(mean, 0.4) for mean in means]
    images, count = stream.at("x").uniform((3, 5)), 100_000
    local = gaussians.sample_activations(means, variances, SharedInputs(images), count, stream)
    weights = gaussians.sample_weights(means, variances, count, stream.at("weights"))
    sampled = network.logits(weights, images[None]).transpose(0, 1)[None]
    spread = sampled.std(dim=2)
    assert ((local.mean(dim=2) - sampled.mean(dim=2)).abs() < 0.02 * spread).all()
    torch.testing.assert_close(local.std(dim=2), spread, rtol=0.03, atol=0)
