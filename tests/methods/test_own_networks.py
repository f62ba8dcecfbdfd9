"""Users' networks as people really write them, under every method that takes a network."""

from dataclasses import replace

import pytest
import torch

from forgetscope.commands.trials import try_learner
from forgetscope.config.methods import METHODS
from forgetscope.tasks.scenarios import placed
from forgetscope.training.engine import train_sequences
from support.helpers import CPU, coarse, order, set_up
from support.learners import after, planned

NETWORKS = """
import torch
from torch import nn

class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(196, 6)

    def forward(self, x):
        return self.layer(((x - 0.3) / 0.2).flatten(1)).relu()

class InPlace(Plain):
    def forward(self, x):
        x -= 0.3
        x /= 0.2
        return self.layer(x.flatten(1)).relu()

class Squeezed(Plain):
    def forward(self, x):
        return super().forward(x)[..., None].squeeze()

class Frozen(Plain):
    def __init__(self):
        super().__init__()
        self.requires_grad_(False)

class Normed(Plain):
    def __init__(self):
        super().__init__()
        self.layer = nn.Sequential(self.layer, nn.BatchNorm1d(6))

class Parametrised(Plain):
    def __init__(self):
        super().__init__()
        nn.utils.parametrizations.weight_norm(self.layer)

class Hooked(Plain):
    def __init__(self):
        super().__init__()
        nn.utils.weight_norm(self.layer)

class Spectral(Plain):
    def __init__(self):
        super().__init__()
        nn.utils.parametrizations.spectral_norm(self.layer)
"""
CLASSES = "EWC", "LwF", "AGEM", "Joint"
LEARNERS = "from forgetscope import baselines\n" + "".join(
    f"class {name}(baselines.{name}): pass\n" for name in CLASSES
)
ENTRIES = [name for name, own in METHODS.items() if own.descends and not own.mlp_only]
ENTRIES += [f"mine.py:{name}" for name in CLASSES]
SEQUENCE = order("0v1 3v5")

pytestmark = [
    pytest.mark.parametrize("method", ENTRIES),
    pytest.mark.filterwarnings("ignore:.*weight_norm"),
]


@pytest.fixture(scope="module")
def digits(mnist):
    return coarse(replace(mnist.capped(5), test=mnist.test.capped(4)))


@pytest.fixture
def on(method, tmp_path, monkeypatch):
    """Ten images a task in batches of three leave a last batch of one."""
    monkeypatch.chdir(tmp_path)

    def make(network, **more):
        entry = {"method": method, "epochs": 2, "batch_size": 3, "learning_rate": 0.01}
        entry |= {"network": {"kind": f"net.py:{network}"}} | more
        return planned(tmp_path, entry, "class", net=NETWORKS, mine=LEARNERS).study.cells[0].recipe

    return make


def weights_of(state):
    if hasattr(state.model, "trunk"):
        return [weight.detach() for weight in state.model.trunk.parameters()]
    return state.model.layers(state.model.weights)[:-2]


@pytest.mark.parametrize("network", ["InPlace", "Squeezed"])
def test_another_way_to_write_a_network_gives_the_same_results(network, on, digits):
    def results(name):
        learner, feed, _ = set_up(on(name), digits)
        state, scores = after(on(name), digits, SEQUENCE)
        images = feed.test(SEQUENCE[0])[0]
        learner.predict([state], placed(SEQUENCE, "class")[0], images[:1])
        assert torch.equal(images, feed.test(SEQUENCE[0])[0])
        return scores, train_sequences(learner, [placed(SEQUENCE, "class")], feed)

    torch.testing.assert_close(results(network), results("Plain"), rtol=0, atol=0)


def test_a_frozen_trunk_stays_as_it_is_and_the_head_learns(on, method, digits):
    chosen = on("Frozen", **{} if ".py" in method else {"weight_decay": 0.1})
    state, scores = after(chosen, digits, SEQUENCE)
    torch.testing.assert_close(weights_of(state), weights_of(set_up(chosen, digits)[0].start()))
    assert scores[1].std(dim=1).min() > 0


@pytest.mark.parametrize("network", ["Normed", "Parametrised", "Hooked", "Spectral"])
def test_batch_norm_and_derived_weights_learn_and_resume(network, on, digits):
    chosen = on(network)
    first, last = set_up(chosen, digits)[0].start(), after(chosen, digits, SEQUENCE)[0]
    moved = [not torch.equal(*pair) for pair in zip(*map(weights_of, (first, last)), strict=True)]
    assert all(moved)
    assert try_learner(chosen, digits, CPU)
