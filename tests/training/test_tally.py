"""Each class's mistakes, from the engine to the report's sentences."""

import functools
import json
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch

from forgetscope.analysis.forgotten import ClassTotals
from forgetscope.core.checksums import DamagedError
from forgetscope.core.tables import read_table, write_table
from forgetscope.data.dataset import Split
from forgetscope.report.forgotten import forgotten_classes
from forgetscope.report.ranking import SettingRanking
from forgetscope.runtime.checkpoints import NO_CHECKPOINT
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.scenarios import placed
from forgetscope.tasks.task import written
from forgetscope.training.class_tasks import ClassTasks
from forgetscope.training.engine import train_sequences
from forgetscope.training.records import Block, ClassCounts, read_record
from forgetscope.training.runs import summed_counts, summed_folds
from support.helpers import CPU, made_up_errors, order, recipe, record, set_up, standings_of
from support.learners import RECIPES, after, error_matrices, in_pieces, recorded, under

# Some begin alike, one is the start of another, and in one a class comes back.
NAMES = ["4v9 3v5 0v7", "4v9 3v5 1v8", "4v9 3v5", "0v7 4v9 3v5", "3v5 5v8"]


def tallied_runs(learner, orders, scenario, feed, checkpoint=NO_CHECKPOINT):
    tasks = ClassTasks(feed.dataset, CPU, torch.float64, scenario, tallies=True)
    return train_sequences([learner], orders, tasks, "", checkpoint)[0]


def by_hand(learner, feed, orders, scenario):
    counts, taken = defaultdict(Counter), defaultdict(Counter)

    def note(key, states, task, classes):
        labels = task.examples(feed.dataset.test).labels
        given = learner.predict(states, task.as_tested, feed.test(task)[0])[0].argmax(dim=0)
        for label, unit in zip(labels, given.tolist(), strict=True):
            number, is_wrong = task.classes[label], unit != (task.units or range(2))[label]
            counts[number].update({key: int(is_wrong), "tested": int(bool(classes))})
            if is_wrong and classes and scenario == "class":
                taken[number][classes[unit]] += 1

    for tasks in orders:
        states = [learner.start()]
        for task in tasks:
            states = learner.learn(states, feed.train(task))
            note("wrong_at_first", states, task, [])
        arrived = list(dict.fromkeys(number for task in tasks for number in task.classes))
        for task in tasks:
            note("wrong_at_end", states, task, arrived)
    return {n: ClassCounts(**sums, taken_for=taken[n]) for n, sums in counts.items()}


@pytest.mark.parametrize("scenario", ["task", "domain", "class"])
@pytest.mark.parametrize("chosen", [RECIPES["si"], recipe("ncm")], ids=["si", "ncm"])
def test_the_counts_are_those_of_a_plain_loop(chosen, scenario, few_digits, tmp_path):
    learner, feed, _ = set_up(under(scenario, chosen), few_digits)
    orders = [placed(order(name), scenario) for name in NAMES]

    def tallied(checkpoint=NO_CHECKPOINT):
        runs = tallied_runs(learner, orders, scenario, feed, checkpoint)
        return [run.errors for run in runs], summed_counts(runs), summed_folds(runs)

    found, expected = tallied(), by_hand(learner, feed, orders, scenario)
    assert found[:2] == (error_matrices(learner, orders, feed), expected)
    assert any(counts.taken_for for counts in expected.values()) == (scenario == "class")
    resumed, _ = in_pieces(tallied, tmp_path / "c")
    assert resumed == found


@pytest.mark.parametrize("scenario", ["task", "domain", "class"])
@pytest.mark.parametrize("chosen", [RECIPES["si"], recipe("ncm")], ids=["si", "ncm"])
def test_the_folds_share_out_the_last_and_the_average_error(chosen, scenario, few_digits):
    test = few_digits.test
    unequal = Split(test.images[:-37], test.labels[:-37])
    learner, feed, _ = set_up(under(scenario, chosen), replace(few_digits, test=unequal))
    orders = [placed(order(name), scenario) for name in [*NAMES, "0v7 3v5 0v7", NAMES[0]]]
    ranked = sorted(range(len(unequal.labels)), key=lambda row: unequal.labels[row])

    @functools.cache
    def by_hand(tasks, is_pooled):
        parts = np.zeros(20)
        _, scores = after(under(scenario, chosen), feed.dataset, order(written(tasks)))
        counted = [i for i, task in enumerate(tasks) if not (is_pooled and task.visit)]
        for i in counted:
            rows, size = tasks[i].rows(unequal)[0], sum(len(scores[j]) for j in counted)
            weight = 1 / (size if is_pooled else len(tasks) * len(rows))
            for row in rows[(scores[i].argmax(dim=1) != feed.test(tasks[i])[1]).numpy()]:
                parts[ranked.index(row) % 20] += weight
        return parts

    runs = tallied_runs(learner, orders, scenario, feed)
    folds = summed_folds(runs)
    last = sum(by_hand(tasks, scenario == "class") for tasks in orders)
    average = sum(by_hand(t[: n + 1], True) / len(t) for t in orders for n in range(len(t)))
    expected = {"last": last, "average": average}
    assert folds == {name: pytest.approx(parts, abs=1e-9) for name, parts in expected.items()}
    if scenario != "class":
        assert sum(folds["last"]) == pytest.approx(sum(np.mean(run.errors[-1]) for run in runs))


def test_a_record_keeps_the_commonest_and_refuses_the_impossible(few_digits, tmp_path, monkeypatch):
    def trained():
        block = Block(setting="a", algorithm="b", dataset="c", set="random", seed=0, part=0)
        chosen = under("class", RECIPES["si"])
        return recorded(block, chosen, few_digits, list(map(order, NAMES)))

    whole = trained()
    whole.write(path := tmp_path / "errors.json")
    assert read_record(path).classes == whole.classes
    monkeypatch.setattr("forgetscope.training.runs.MOST_TAKEN_FOR", 1)
    *_, most = counts = sorted(whole.classes[4].taken_for.values())
    assert len(counts) > 1
    assert list(trained().classes[4].taken_for.values()) == [most]
    stored = json.loads(path.read_text())
    stored["classes"]["4"]["tested"] = 0
    path.write_text(json.dumps(stored))
    with pytest.raises(DamagedError, match="no run can give"):
        read_record(path)


def test_jobs_are_summed_and_told_in_class_names(tmp_path):
    def job(algorithm, *counts):
        keys = list(ClassCounts.model_fields)
        classes = {n: ClassCounts(**dict(zip(keys, c, strict=True))) for n, c in enumerate(counts)}
        return record({"0v1": [[0]]}, algorithm=algorithm).model_copy(update={"classes": classes})

    totals = ClassTotals()
    totals.add(job("si", (10, 1, 6, {1: 4, 2: 2}), (10, 4, 2, {0: 2}), (0, 0, 0, {})))
    totals.add(job("si", (30, 3, 14, {1: 1, 2: 13})))
    totals.add(job("vcl", (10, 0, 9, {})))
    totals.add(job("vcl"))  # another program's has no counts
    pools, tables = {"digits": Pool({0: "cat", 1: "dog", 2: "007"}, [])}, []
    for table in totals.tables(pools):
        write_table(table, tmp_path / "table.csv")
        tables.append(read_table(tmp_path / "table.csv"))
    assert tables[0].loc[:, "class":].to_numpy().tolist() == [
        [0, "cat", 40, 0.1, 0.5, 0.4],
        [1, "dog", 10, 0.4, 0.2, -0.2],
    ]
    sets = {"random": dict.fromkeys(map(order, NAMES[:2]), "")}
    errors = made_up_errors(sets, lambda names: [0.3] * len(names))
    contest = SettingRanking("a", "random", {}, standings_of(errors), None, 0)
    contest.in_focus = [{"algorithm": name, "title": name.upper()} for name in ("si", "vcl")]
    assert list(forgotten_classes(contest, *tables)) == [["SI", "cat", "007 (75%)", "10.0", "50.0"]]
