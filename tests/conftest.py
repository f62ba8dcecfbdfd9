from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from forgetscope.data.sources import read_source

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # as in the workflow's jobs


@pytest.fixture(scope="session")
def mnist():
    return read_source("mnist-sample", Path())


@pytest.fixture(scope="session")
def few_digits(mnist):
    return replace(mnist, train=mnist.train.capped(45), test=mnist.test.capped(40))
