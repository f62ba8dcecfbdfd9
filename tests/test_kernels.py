import platform
import shutil

import pytest
import torch

from forgetscope.learners import anchored, first_layer, native
from helpers import recipe, set_up

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


@pytest.fixture
def compiler(monkeypatch):
    def use(command):
        monkeypatch.setenv("CC", command)
        native.compiled.cache_clear()

    yield use
    native.compiled.cache_clear()


def test_the_kernels_compile(compiler):
    compiler("cc")
    assert native.compiled(anchored.KERNELS, 4, BETA1=0.9, BETA2=0.99)
    assert native.compiled(first_layer.KERNELS, 8, UNITS=3)


@pytest.mark.parametrize("broken", ["no-such-compiler", "false"])
@pytest.mark.parametrize("hidden", [[20], [1], [130, 9]])
def test_without_a_compiler_the_weights_are_the_same(compiler, few_digits, hidden, broken, capsys):
    def weights():
        chosen = recipe("si", hidden, epochs=4, batch_size=16)
        learner, feed, _ = set_up(chosen, few_digits, dtype=torch.float32)
        states = [learner.learn([learner.start()], feed.train(task))[0] for task in ("0v1", "4v9")]
        return [s.trunk + s.importance for s in learner.learn(states, feed.train("3v5"))]

    compiler("cc")
    fast = weights()
    assert "without" not in capsys.readouterr().err
    compiler(broken)
    # Elsewhere PyTorch's sparse product may round twice where the kernel rounds once.
    exactly = (
        {"rtol": 0, "atol": 0} if platform.machine() == "x86_64" else {"rtol": 0, "atol": 1e-2}
    )
    torch.testing.assert_close(weights(), fast, **exactly)
    assert "without" in capsys.readouterr().err
