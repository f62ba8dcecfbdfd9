"""The threads that jobs get, and the time that a run has left."""

import logging
import os
import time

import pytest

from forgetscope.config.loading import load
from forgetscope.core import progress
from forgetscope.planning.cost.demands import UNKNOWN_DATASET
from forgetscope.planning.cost.time_left import Job, seconds_left
from forgetscope.planning.jobs import demand_of
from forgetscope.planning.plan import Plan
from forgetscope.planning.threads import threads_for
from forgetscope.training.fitting import train_runs
from forgetscope.training.records import Block
from support.helpers import noise_dataset, order, recipe

HOUR = 3600


def threads(seconds, cores, chains=()):
    def lineage(job):
        return [other for chain in chains if job in chain for other in chain]

    return threads_for(seconds, lambda job: job.rstrip("0123456789"), lineage, cores)


def test_jobs_share_the_cores_with_those_that_can_run_beside_them():
    runs = {f"run{n}": HOUR for n in range(40)}
    assert threads({"run0": HOUR}, 8) == {"run0": 8}
    assert threads({"run0": HOUR, "run1": HOUR, "run2": 1}, 8) == {"run0": 4, "run1": 4}
    assert threads(runs, 8) == threads({"run0": 20}, 8) == {}
    assert threads(runs | {"probe": HOUR}, 8) == {}
    before_all = [["backbone", run] for run in runs]
    assert threads(runs | {"backbone": HOUR}, 8, before_all) == {"backbone": 8}


def test_the_time_left_goes_by_the_pace_of_like_jobs_or_else_of_all():
    waiting = [Job("", "slow", 20) for _ in range(4)]
    assert seconds_left([*waiting, Job("", "figure", 0, is_done=True, seconds=1)], 2) is None
    assert seconds_left([*waiting, Job("", "embed", 0.1, is_done=True, seconds=60)], 2) is None
    quick = Job("", "quick", 10, is_done=True, seconds=10)
    assert seconds_left([quick, *waiting], 2) == 40
    slow = Job("", "slow", 10, is_done=True, seconds=50)
    assert seconds_left([quick, slow, *waiting], 2) == 200
    assert seconds_left([quick, slow, *waiting], 64) == 100
    assert seconds_left([slow, Job("", "slow", 10, is_running=True, seconds=500)], 2) > 100


def test_a_single_job_is_believed_by_its_log(tmp_path, monkeypatch, caplog):
    meter = progress.Progress("probe", 100, "steps")
    monkeypatch.setattr(time, "monotonic", lambda: meter.started + 1000)
    with caplog.at_level(logging.INFO, progress.log.name):
        meter.advance(20)
    (log := tmp_path / "job.log").write_text(caplog.messages[0] + "\n")
    os.utime(log, (time.time() - 10,) * 2)
    job = Job("", "probe", 5, log, is_running=True, seconds=1010)
    assert seconds_left([job], 2) == pytest.approx(3990, abs=2)


def test_a_stacks_fits_count_at_once_or_the_first_would_stand_for_its_time(monkeypatch, caplog):
    monkeypatch.setattr(progress, "SECONDS_BEFORE_THE_FIRST", 0)
    block = Block(setting="", algorithm="", dataset="", set="random", seed=0, part=0)
    orders = [order("0v1 2v3"), order("2v3 0v1"), order("0v2 1v3")]
    with caplog.at_level(logging.INFO, progress.log.name):
        list(train_runs(block, [recipe("finetune", epochs=1)], noise_dataset(), orders, "cpu"))
    assert "3 of 6" in caplog.messages[0]


def test_designed_orders_count_as_the_few_that_they_are():
    plan = Plan.of(load({"study": "quick-class"}))
    cell, data = plan.study.cells[0], UNKNOWN_DATASET.model_copy(update={"cut": [2] * 5})
    designed, drawn = (demand_of(plan, cell, n, data).seconds() for n in ("designed", "random"))
    assert designed / drawn == pytest.approx((3 * 3 + 20) / cell.sizes["random"])
