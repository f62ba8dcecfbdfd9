"""The estimate's arithmetic, on a made-up clock. Its accuracy is the benchmark's to show."""

import pytest

from benchmark import needed_operations
from forgetscope.commands.estimate import duration
from forgetscope.config.loading import load
from forgetscope.cost import timing
from forgetscope.cost.cells import blocks_of, rehearse
from forgetscope.planning.plan import Plan
from helpers import noise_dataset, recipe


@pytest.mark.parametrize("amount", [1, 3, 500])
def test_extrapolation_counts_a_fixed_cost_once(monkeypatch, amount):
    clock = [0.0]
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])

    def work(units):
        assert units <= min(amount, 10)
        clock[0] += 0.2 + 0.05 * units

    assert timing.extrapolated(work, amount) == pytest.approx(0.2 + 0.05 * amount)


def test_a_rehearsal_counts_the_fits_and_tests_of_the_real_jobs(few_digits):
    plan = Plan.of(load({"study": "paper"}))
    [permuted] = blocks_of(plan, plan.cells["mnist-20", "si"], few_digits, ["permuted"])
    stacks = rehearse([permuted], few_digits, stack_limit=10)
    assert (sum(stacks.learned), stacks.first_fits, max(stacks.learned)) == (325, 5, 10)
    assert sum(stacks.tested) == 5 + 2 * 20 + 3 * 60 + 4 * 120 + 5 * 120


def test_the_benchmarks_limit_counts_shared_prefixes_once():
    first, head = 2 * 36 * 5, 2 * 5 * 2
    fit, test = 3 * 24 * (2 * first + 3 * head), 8 * (first + head)
    orders = [("0v1", "0v2"), ("0v1", "0v3")]
    counted = needed_operations(recipe("si", [5], epochs=3), [orders], noise_dataset())
    assert counted == 3 * fit + 5 * test


def test_durations():
    assert list(map(duration, [90, 600, 9000, 432_000])) == [
        "90 s",
        "10.0 min",
        "2.5 h",
        "5.0 days",
    ]
