import itertools
import platform
import shutil
from functools import partial

import pytest
import torch

from forgetscope.networks import sparse
from forgetscope.networks.kernels import native
from support.helpers import order, recipe, set_up, unit

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

# Elsewhere PyTorch's sparse product may round twice where the kernel rounds once.
EXACTLY = {"rtol": 0, "atol": 0 if platform.machine() == "x86_64" else 1e-2}


@pytest.fixture
def compiler(monkeypatch):
    def use(command):
        monkeypatch.setenv("CC", command)
        native.compiled.cache_clear()

    yield use
    native.compiled.cache_clear()


def test_the_kernels_compile(compiler):
    compiler("cc")
    assert native.compiled("anchored", 4, BETA1=0.9, BETA2=0.99)
    assert native.compiled("first_layer", 8, UNITS=3)
    assert native.compiled("sparse", 4, TILE=sparse.KERNEL_TILE)


@pytest.mark.parametrize("broken", ["no-such-compiler", "false"])
@pytest.mark.parametrize("hidden", [[20], [1], [130, 9]])
def test_without_a_compiler_the_weights_are_the_same(compiler, few_digits, hidden, broken, capsys):
    def weights():
        chosen = recipe("si", hidden, epochs=4, batch_size=16)
        learner, feed, _ = set_up(chosen, few_digits, dtype=torch.float32)
        states = [
            learner.learn([learner.start()], feed.train(task))[0] for task in order("0v1 4v9")
        ]
        return [s.trunk + s.importance for s in learner.learn(states, feed.train(unit("3v5")))]

    compiler("cc")
    fast = weights()
    assert "without" not in capsys.readouterr().err
    compiler(broken)
    torch.testing.assert_close(weights(), fast, **EXACTLY)
    assert "without" in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_sparse_product_is_the_dense_one_with_or_without_a_compiler(compiler, dtype):
    draw = partial(torch.randn, generator=torch.Generator().manual_seed(0), dtype=dtype)
    # Odd and even numbers of rows, and sizes on both sides of a tile and a block.
    shapes = itertools.product([1, 2, 17, 48], [1, 16, 50], [1, 32, 33, 100])
    cases = [(draw(rows, width).relu(), draw(width, units).T) for rows, width, units in shapes]

    def products():
        return [sparse.SparseRows.of(rows).times_transposed(matrix) for rows, matrix in cases]

    compiler("cc")
    fast = products()
    torch.testing.assert_close(fast, [matrix @ rows.T for rows, matrix in cases])
    compiler("false")
    torch.testing.assert_close(products(), fast, **(EXACTLY if dtype == torch.float32 else {}))
