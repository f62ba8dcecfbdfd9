"""Streams, several steps a batch, and tests inside a task, as the engine trains them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from forgetscope.config.methods import METHODS
from forgetscope.config.streams import Blurry, LongTail
from forgetscope.config.training import Training
from forgetscope.core.errors import UserError
from forgetscope.data.dataset import Split
from forgetscope.runtime.streams import Stream
from forgetscope.tasks.scenarios import placed
from forgetscope.tasks.streams import streamed
from forgetscope.training.backends.building import build_learner
from forgetscope.training.class_tasks import ClassTasks
from forgetscope.training.engine import train_sequences
from support.deep import a_recipe_of
from support.helpers import CPU, coarse, order, recipe
from support.learners import LOOP, ONLINE_RECIPES, after, in_pieces, planned, under

ORDERS = [order("0v1 3v5 4v9"), order("3v9 0v4 1v5")]
ONE_PASS = {"epochs": 1, "batch_size": 5, "learning_rate": 0.01}
MIXED = Blurry(mixed=0.4)
STREAM = Stream((0,), CPU, torch.float64)


@pytest.fixture(scope="module")
def data(few_digits):
    return coarse(few_digits.capped(12))


def runs_of(
    chosen, data, every=None, blurry=None, tail=None, may_stack=True, tallies=False, **more
):
    source = ClassTasks(data, CPU, torch.float64, chosen.scenario, tallies=tallies)
    sizes, orders = source.training.class_sizes, (placed(o, chosen.scenario) for o in ORDERS)
    sequences = [streamed(tasks, sizes, tail, blurry, 0) for tasks in orders]
    learner = build_learner(chosen, data.image_shape, STREAM, may_stack)
    return train_sequences([learner], sequences, source, every=every, **more)[0]


def by_hand(data, tasks, make_optimiser, every, repeats=1):
    """Train a linear head in one loop that knows no tasks, and test it on the classes so far."""
    source, head = ClassTasks(data, CPU, torch.float64), nn.Linear(196, 6).double()
    for weight in head.parameters():
        nn.init.zeros_(weight)
    optimiser, units, errors, seen = make_optimiser(head.parameters()), {}, [], 0
    for task in tasks:
        units |= {part.number: part.unit for part in task.portions}
        lesson, is_tested = source.train(task), np.isin(data.test.labels, list(units))
        images = torch.tensor(data.test.images[is_tested]).flatten(1) / 255.0
        labels = torch.tensor([units[n] for n in data.test.labels[is_tested]])
        for rows in STREAM.at("batches", task.key, 0).permutation(len(lesson)).split(5):
            for _ in range(repeats):
                optimiser.zero_grad()
                logits = head(lesson.images[rows].flatten(1))[:, : task.width]
                F.cross_entropy(logits, lesson.labels[rows]).backward()
                optimiser.step()
            seen += len(rows)
            wrong = head(images.double())[:, : task.width].argmax(dim=1) != labels
            errors += [wrong.double().mean().item()] * (seen // every - len(errors))
    return errors


@pytest.mark.parametrize("may_stack", [True, False])
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_blurry_stream_is_one_loop_whose_optimiser_never_starts_again(data, may_stack, optimizer):
    momentum = {"momentum": 0.9} if optimizer == "sgd" else {}
    chosen = under("class", recipe("finetune", [], optimizer=optimizer, **ONE_PASS, **momentum))
    chosen = chosen.model_copy(update={"training": Training(steps_per_batch=2)})
    run, _ = runs_of(chosen, data, 7, MIXED, may_stack=may_stack)
    tasks = streamed(placed(ORDERS[0], "class"), dict.fromkeys(range(10), 12), None, MIXED, 0)
    kind = torch.optim.SGD if momentum else torch.optim.Adam
    expected = by_hand(data, tasks, lambda w: kind(w, 0.01, **momentum), every=7, repeats=2)
    assert [test[0] for test in run.within] == list(range(7, 73, 7))
    assert [test[1] for test in run.within] == pytest.approx(expected)
    assert len(set(expected)) > 5


@pytest.mark.parametrize("method", METHODS)
def test_tests_inside_a_task_change_nothing_that_any_method_learns(method, data):
    chosen, few = a_recipe_of(method), data.capped(8)
    plain, tested = (runs_of(chosen, few, every) for every in (None, 12))
    for without, run in zip(plain, tested, strict=True):
        assert (without.scores, without.costs) == (run.scores, run.costs)
        assert [len(test) - 2 for test in run.within] == [1, 2, 3, 3]
        assert all(0 <= error <= 1 for test in run.within for error in test[1:])
        assert run.within[-1][2:] == pytest.approx(run.errors[-1])


@pytest.mark.parametrize("scenario", ["task", "domain", "class"])
@pytest.mark.parametrize("method", ["er", "derpp", "si", "icarl", "gdumb"])
def test_stacks_and_the_plain_loop_take_the_same_tests_and_steps(method, scenario, data):
    chosen = under(scenario, a_recipe_of(method))
    chosen = chosen.model_copy(update={"training": Training(steps_per_batch=2)})
    tail = LongTail(ratio=0.4, ordered=True)
    stacked, plain = (runs_of(chosen, data, 5, tail=tail, may_stack=way) for way in (True, False))
    for first, second in zip(stacked, plain, strict=True):
        assert (first.within, first.errors) == (second.within, second.errors)
        assert first.costs.train_flops == pytest.approx(second.costs.train_flops, rel=0.25)


@pytest.mark.parametrize("scenario", ["task", "domain", "class"])
def test_the_folds_share_out_the_anytime_error(scenario, data):
    test, blurry = data.test, MIXED if scenario == "class" else None
    unequal = replace(data, test=Split(test.images[:-37], test.labels[:-37]))
    chosen = under(scenario, a_recipe_of("er"))
    for run in runs_of(chosen, unequal, 5, blurry):
        assert sum(run.by_fold["anytime"]) == pytest.approx(np.mean([t[1] for t in run.within]))
    for run in runs_of(chosen, unequal, 72, tallies=True):
        assert len(run.within) == 1
        assert run.by_fold["anytime"] == pytest.approx(run.by_fold["last"])


def test_a_learner_is_tested_in_its_own_loop_as_a_method_is(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = ONE_PASS | {"epochs": 2}
    [cell] = planned(tmp_path, {"method": "loop.py"} | keys, "class", loop=LOOP).study.cells
    ours = under("class", recipe("finetune", [8], **keys))
    own, built_in = (runs_of(chosen, data, 7)[0] for chosen in (cell.recipe, ours))
    assert own.within == built_in.within
    assert own.costs == built_in.costs


def test_a_solved_method_is_tested_on_only_the_examples_that_have_come(data):
    run, _ = runs_of(under("class", recipe("ncm")), data, 1)
    assert run.within[0][1] == 0.5  # it knows one of two classes
    assert run.within[23][2] == run.errors[0][0] < 0.2


@pytest.mark.parametrize("method", ["ncm", "simplecil", "ridge", "slda", "acil"])
def test_a_null_control_ends_alike_however_its_examples_arrive(method, data):
    source = ClassTasks(data, CPU, torch.float64)
    learner, scores = build_learner(a_recipe_of(method), data.image_shape, STREAM), []
    for blurry in (None, MIXED):
        tasks = streamed(placed(ORDERS[0], "class"), source.training.class_sizes, None, blurry, 0)
        states = [learner.start()]
        for task in tasks:
            states = learner.learn(states, source.train(task))
        by_unit = learner.predict(states, tasks[0], source.test(tasks[0].as_tested)[0])[0]
        scores.append(by_unit[[unit for task in tasks for unit in task.units]])
    torch.testing.assert_close(*scores)


def test_a_run_that_is_killed_at_every_step_takes_the_same_tests(data, tmp_path):
    chosen, few = under("class", recipe("er", [8], memory_size=9, **ONE_PASS)), data.capped(6)

    def trained(**checkpoint):
        return runs_of(chosen, few, 4, MIXED, may_stack=False, **checkpoint)

    resumed, kills = in_pieces(lambda checkpoint: trained(checkpoint=checkpoint), tmp_path / "c")
    assert kills > 12
    assert resumed == trained()


def test_each_step_on_a_batch_recalls_other_examples_and_stores_it_once(
    data, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    spy = """
from forgetscope.methods import ER
class Spy(ER):
    def setup(self):
        super().setup()
        self.steps = []
    def loss(self, new, *recalled):
        self.steps.append([batch.inputs.flatten(1).sum(1).tolist() for batch in (new, *recalled)])
        return super().loss(new, *recalled)
"""
    entry = {"method": "spy.py", "steps_per_batch": 3, **ONE_PASS}
    [cell] = planned(tmp_path, entry, "class", spy=spy).study.cells
    state, _ = after(cell.recipe, data, order("0v1"))
    new = [step[0] for step in state.steps]
    assert new[::3] == new[1::3] == new[2::3]
    assert [len(step) for step in state.steps] == [1] * 3 + [2] * 12
    assert len({tuple(step[1]) for step in state.steps[-3:]}) == 3
    assert not set(new[-1]) & {image for step in state.steps[-3:] for image in step[1]}
    assert len(state.memory) == 24


def test_mir_recalls_what_a_step_would_harm_most_and_takes_no_such_step(data):
    state, _ = after(under("class", ONLINE_RECIPES["mir"]), data, order("0v1"))
    module = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 3)).eval()
    new, drawn = (
        (STREAM.at(n).normal((n, 4)).float(), STREAM.at(n).integers((n,), 3)) for n in (5, 15)
    )
    weights = {name: weight.detach().clone() for name, weight in module.named_parameters()}

    def losses(examples, given):
        logits = torch.func.functional_call(module, given, examples[0])
        return F.cross_entropy(logits, examples[1], reduction="none")

    slopes = torch.func.grad(lambda given: losses(new, given).mean())(weights)
    stepped = {name: weights[name] - 0.01 * slopes[name] for name in weights}
    rises = losses(drawn, stepped) - losses(drawn, weights)
    chosen = state.retrieve(module, lambda: losses(new, {}), lambda: losses(drawn, {}))
    assert chosen.tolist() == rises.argsort(descending=True)[:7].tolist()
    torch.testing.assert_close(dict(module.named_parameters()), weights, rtol=0, atol=0)


def test_mir_with_every_candidate_recalled_is_er_at_twice_the_rate(data, tmp_path, monkeypatch):
    """A memory of one example makes the draws agree."""
    keys = ONE_PASS | {"optimizer": "sgd", "memory_size": 1, "batch_size": 1}
    mir = recipe("mir", [], candidates=1, **keys | {"learning_rate": 1e-7})
    er = recipe("er", [], **keys | {"learning_rate": 2e-7})
    first, second = (after(under("class", each), data, ORDERS[0])[0] for each in (mir, er))
    # Only the very first step, which recalls nothing, differs.
    gap = (first.model.weights - second.model.weights).norm() / second.model.weights.norm()
    assert 0 < gap < 0.15


def test_gdumb_keeps_equal_classes_and_learns_from_them_alone(data):
    chosen = under("class", ONLINE_RECIPES["gdumb"])
    state, _ = after(chosen, data, ORDERS[0])
    assert sorted(state.memory.examples.labels.bincount().tolist()) == [3, 4, 4, 4, 4, 4]
    state.model.weights += 1  # so that it would show, if any weight were kept
    learner = build_learner(chosen, data.image_shape, STREAM)
    lesson = ClassTasks(data, CPU, torch.float64).train(
        placed((*ORDERS[0], *order("2v7")), "class")[-1]
    )
    spoilt, sound = (
        learner.learn([s], lesson)[0] for s in (state, after(chosen, data, ORDERS[0])[0])
    )
    assert spoilt.model.weights.equal(sound.model.weights)


def test_scr_has_the_supervised_contrastive_loss(data, monkeypatch):
    from forgetscope.methods.interface.method import TracedBatch
    from forgetscope.models.network import Pass

    state, scores = after(under("class", ONLINE_RECIPES["scr"]), data, order("0v1 3v5"))
    assert (scores[0].argmax(dim=1) < 2).double().mean() > 0.6  # it remembers the first task
    monkeypatch.setattr("forgetscope.methods.scr.contrastive_view", lambda images: images.flip(3))
    images, labels = STREAM.uniform((5, *data.image_shape)), torch.tensor([0, 1, 0, 2, 1])
    state.model._trunk = trunk = state.model._network.module
    batch = TracedBatch(None, labels, None, None)
    batch.traced = Pass(images, trunk(images), [])
    z = F.normalize(trunk.projection_head(trunk(torch.cat([images, images.flip(3)]))))
    terms = []
    for i in range(10):
        others = [j for j in range(10) if j != i]
        chances = (z[others] @ z[i] / 0.1).log_softmax(dim=0)
        terms.append(-chances[labels.repeat(2)[others] == labels[i % 5]].mean())
    torch.testing.assert_close(state.loss(batch), torch.stack(terms).mean())


HOOKED = (
    "from forgetscope import Method\nclass Mine(Method):\n    def after_task(self, task): pass\n"
)


@pytest.mark.parametrize(
    ("text", "is_taken"),
    [
        (HOOKED, False),
        (HOOKED + "    task_free = True", True),
        (HOOKED.replace("after_task(self, task): pass", "penalty(self, w): return w.sum()"), True),
        ("from forgetscope.methods import SCR\nclass Mine(SCR): pass", True),
        ("from forgetscope.methods import EWC\nclass Mine(EWC): pass", False),
        (LOOP, False),
    ],
)
def test_a_users_method_that_may_need_boundaries_is_refused_without_them(
    text, is_taken, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    [cell] = planned(tmp_path, {"method": "mine.py", "epochs": 1}, "class", mine=text).study.cells
    chosen = cell.recipe.model_copy(update={"blurry": MIXED})
    if is_taken:
        assert build_learner(chosen, (1, 6, 6), STREAM).kind.__name__ == "Mine"
    else:
        with pytest.raises(UserError, match="task_free"):
            build_learner(chosen, (1, 6, 6), STREAM)
