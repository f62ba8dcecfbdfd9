import dataclasses
import multiprocessing
import os
import tempfile
import time

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from forgetscope import Method
from forgetscope.config.schema import ExactFit, ProbeSettings, VariationalFit
from forgetscope.core.errors import UserError
from forgetscope.learners.building import build_learner
from forgetscope.learners.flat_model import FlatModel
from forgetscope.runtime.devices import use_device
from forgetscope.runtime.streams import Stream
from forgetscope.task2vec import exact, variational
from forgetscope.task2vec.probe_training import train_probe
from forgetscope.tasks.scenarios import placed
from forgetscope.training.engine import train_sequences
from forgetscope.training.feed import Feed
from support.helpers import CPU, needs_cuda, noise_dataset, order, set_up, unit
from support.learners import METHOD_RECIPES, ORDERS, RECIPES, SCENARIOS, Bookkeeper, under

DATASET = noise_dataset(classes=10, shape=(3, 12, 12))
STACKED = RECIPES | METHOD_RECIPES


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        yield value
    elif dataclasses.is_dataclass(value) or isinstance(value, Method | FlatModel):
        yield from tensors_in(vars(value))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def learn_and_predict(learner, tasks, images):
    [first] = learner.learn([learner.start()], tasks[0])
    states = learner.learn([first, first], tasks[1])
    return [states, learner.predict(states, tasks[1].task, images)]


class HostTensors(TorchDispatchMode):
    """Counts the operations that are given tensors of both the host and the device."""

    count = 0

    def __torch_dispatch__(self, operation, _, arguments=(), named=None):
        result = operation(*arguments, **named or {})
        tensors = filter(torch.is_tensor, tree_leaves([arguments, result]))
        self.count += len({tensor.device for tensor in tensors if tensor.dim()}) > 1
        return result


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("name", STACKED)
def test_everything_stays_on_the_device(name, scenario):
    """Meta tensors have no values, so any step that waited for one would fail here."""
    learner, feed, _ = set_up(under(scenario, STACKED[name]), DATASET, device=torch.device("meta"))
    tasks = placed(order("0v1 2v3"), scenario)
    given = list(map(feed.train, tasks)), feed.test(tasks[1])[0]
    with HostTensors() as copies:
        made = learn_and_predict(learner, *given)
    assert {tensor.device.type for tensor in tensors_in(made)} == {"meta"}
    assert (copies.count, getattr(learner, "unstacked", None)) == (0, None)


@pytest.mark.parametrize("name", RECIPES)
def test_stacks_grow_with_a_gpus_memory(name, monkeypatch):

    def limit(gigabytes):
        properties = type("Properties", (), {"total_memory": gigabytes * 2**30})
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)
        stream = Stream((0,), torch.device("cuda"))
        return build_learner(RECIPES[name], (3, 32, 32), stream).stack_limit

    assert limit(80) >= 10 * limit(8) > 10


def test_a_stack_that_runs_out_of_memory_is_split():
    class Cramped(Bookkeeper):
        room = 2

        def learn(self, states, task):
            if len(states) > self.room:
                raise torch.OutOfMemoryError
            return super().learn(states, task)

    orders = [order(f"0v{first} 1v2") for first in range(1, 10)]
    learner, feed = Cramped(100), Feed(DATASET, CPU)
    assert train_sequences(learner, orders, feed) == train_sequences(Bookkeeper(100), orders, feed)
    assert sum(map(len, learner.stacks)) == 18
    learner.room = 0
    with pytest.raises(torch.OutOfMemoryError):
        train_sequences(learner, orders, feed)


def test_without_cuda_auto_is_the_cpu_and_cuda_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert use_device("auto") == CPU
    with pytest.raises(UserError, match=r"device: .*no CUDA"):
        use_device("cuda")


@needs_cuda
@pytest.mark.parametrize("name", STACKED)
def test_on_cuda_no_step_waits_on_the_host_and_runs_repeat(name):
    learner, feed, _ = set_up(
        STACKED[name], DATASET, dtype=torch.float32, device=use_device("cuda")
    )
    assert train_sequences(learner, ORDERS, feed) == train_sequences(learner, ORDERS, feed)
    given = [feed.train(unit("0v1")), feed.train(unit("2v3"))], feed.test(unit("2v3"))[0]
    torch.cuda.set_sync_debug_mode("error")
    try:
        learn_and_predict(learner, *given)
    finally:
        torch.cuda.set_sync_debug_mode("default")


@needs_cuda
def test_task2vec_on_cuda(few_digits):
    probe, _ = train_probe([few_digits], ProbeSettings(epochs=2), use_device("cuda"))
    given = few_digits.train, [unit("3v5")]
    noisy = variational.embed(probe, *given, VariationalFit(head_steps=5, steps=5), 1e-7, "")
    assert noisy.complexities() > 0
    on_gpu = exact.embed(probe.double(), *given, ExactFit(), 1e-7, "")
    on_cpu = exact.embed(probe.cpu(), *given, ExactFit(), 1e-7, "")
    torch.testing.assert_close(on_gpu.tasks, on_cpu.tasks, rtol=1e-6, atol=0)


def test_jobs_spread_over_the_visible_gpus_and_free_their_seats(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)

    def job(visible, taken):
        os.environ["CUDA_VISIBLE_DEVICES"] = visible
        torch.cuda.is_available = lambda: True
        torch.cuda.device_count = lambda: visible.count(",") + 1
        torch.cuda.set_device = lambda index: taken.put(visible.split(",")[index])
        torch.use_deterministic_algorithms = lambda *_, **__: None
        use_device("auto")
        time.sleep(60)

    context, jobs = multiprocessing.get_context("fork"), []

    def start(visible):
        taken = context.Queue()
        jobs.append(context.Process(target=job, args=(visible, taken), daemon=True))
        jobs[-1].start()
        return taken.get(timeout=30)

    try:
        assert [start("5,2,7") for _ in range(4)] == ["5", "2", "7", "5"]
        assert start("5,7") == "7"
        jobs[1].kill()
        jobs[1].join()
        assert start("5,2,7") == "2"
    finally:
        for process in jobs:
            process.kill()
