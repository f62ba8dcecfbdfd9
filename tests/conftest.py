from dataclasses import replace

import pytest
import torch
from hypothesis import settings

from forgetscope.data.sources import read_source
from forgetscope.devices import use_device

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# As in the workflow's jobs.
torch.set_num_threads(1)
use_device("cpu")


@pytest.fixture(scope="session")
def mnist():
    return read_source("mnist-sample")


@pytest.fixture(scope="session")
def few_digits(mnist):
    return replace(mnist, train=mnist.train.capped(45), test=mnist.test.capped(40))
