"""A stage's numbers may change only together with its revision in config/revisions.py.

After raising one, record its new numbers with: python tests/test_golden.py
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch

from forgetscope.config.revisions import REVISIONS
from forgetscope.config.schema import ExactFit, ProbeSettings, VariationalFit
from forgetscope.data.sources import read_source
from forgetscope.sequences.sets import permuted_set, random_set
from forgetscope.streams import Stream
from forgetscope.task2vec import exact, variational
from forgetscope.task2vec.probe import Probe
from forgetscope.task2vec.probe_training import train_probe
from helpers import CPU, DIGITS, set_up
from test_learners import RECIPES

GOLDEN = Path(__file__).with_name("golden.json")


def checksum(value):
    """In small pieces, since the numbers are compared within a tolerance."""
    return list(zlib.crc32(value).to_bytes(4))


def data(mnist):
    return checksum(b"".join(array.tobytes() for array in (*mnist.train, *mnist.test)))


def orders(mnist):
    drawn = [*random_set(DIGITS, 9, 5, 0), *permuted_set(DIGITS, 9, 5, 0, [], [])]
    return checksum(json.dumps(drawn).encode())


def probe(mnist):
    trained, _ = train_probe([mnist.capped(8)], ProbeSettings(epochs=2), CPU)
    return trained.prior_variances().tolist()


def embedding(mnist):
    fixed = Probe(32).double().eval().requires_grad_(False)
    for index, convolution in enumerate(fixed.convolutions):
        convolution.weight.copy_(
            Stream((index,), CPU).uniform(convolution.weight.shape, -0.05, 0.05)
        )
    given = fixed, mnist.train.capped(8), ["3v5"]
    both = [
        exact.embed(*given, ExactFit(), 1e-7, ""),
        variational.embed(*given, VariationalFit(batch_size=8, head_steps=9, steps=4), 1e-7, ""),
    ]
    return [value for result in both for value in result.tasks[0, ::600].tolist()]


def training(mnist):
    values = []
    for chosen in RECIPES.values():
        learner, feed, _ = set_up(chosen, mnist.capped(20))
        states = [learner.start()]
        for task in ("0v1", "3v5"):
            states = learner.learn(states, feed.train(task))
        values += learner.predict(states, "0v1", feed.test("0v1")[0][:2])[0, 0].tolist()
    return values


STAGES = {stage.__name__: stage for stage in (data, orders, probe, embedding, training)}


@pytest.mark.parametrize("stage", STAGES)
def test_numbers_change_only_with_their_revision(stage, mnist):
    recorded = json.loads(GOLDEN.read_text())[f"{stage} {REVISIONS[stage]}"]
    np.testing.assert_allclose(STAGES[stage](mnist), recorded, rtol=1e-3)


if __name__ == "__main__":
    torch.set_num_threads(1)
    known, sample = json.loads(GOLDEN.read_text()), read_source("mnist-sample")
    keys = {f"{name} {REVISIONS[name]}": stage for name, stage in STAGES.items()}
    values = {key: known.get(key) or stage(sample) for key, stage in keys.items()}
    GOLDEN.write_text(json.dumps(values, indent=1) + "\n")
