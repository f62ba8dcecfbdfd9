import numpy as np
import pytest
import torch
import torch.nn.functional as F

from forgetscope.data.dataset import Split
from forgetscope.properties.task2vec import exact, small_probe
from forgetscope.properties.task2vec.chance import near_chance
from forgetscope.properties.task2vec.composition import Composer, places_of
from forgetscope.properties.task2vec.heads import fit_head, fit_small_head
from forgetscope.properties.task2vec.probe import Probe
from forgetscope.properties.task2vec.small_probe import SmallProbe
from forgetscope.runtime.checkpoints import Checkpoint
from forgetscope.tasks.pool import Pool, task_of
from support.helpers import DIGITS, order, unit

PENALTY = 5e-3


def as_matrix(head):
    return torch.tensor(np.stack([-head, head]) / 2 if head.ndim == 1 else head)


def fisher_by_autograd(logits, weights):
    """Image by image and class by class. For each of the weights' rows."""
    total = 0
    for own in logits.log_softmax(dim=1).flatten():
        slopes = torch.autograd.grad(own, weights, retain_graph=True)
        total += own.detach().exp() * torch.cat([s.flatten(1).square().mean(dim=1) for s in slopes])
    return total.numpy() / len(logits)


@pytest.fixture(scope="module")
def vectors(mnist):
    few = mnist.train.capped(60)
    return Split(
        np.asarray(few.images)[..., ::2, ::2].reshape(600, -1) / np.float32(50), few.labels
    )


@pytest.fixture(scope="module")
def small(vectors):
    return SmallProbe(vectors)


@pytest.mark.parametrize("count", [2, 3])
def test_a_head_is_at_the_least_of_its_loss(count):
    classes = [np.random.default_rng(n).normal(n, size=(9 + n, 4)) for n in range(count)]
    labels = torch.tensor([n for n, own in enumerate(classes) for _ in own])
    for fit in (fit_head, fit_small_head):
        head = as_matrix(fit(classes, PENALTY)).requires_grad_()
        logits = F.linear(torch.tensor(np.concatenate(classes)), head[:, :-1], head[:, -1])
        (F.cross_entropy(logits, labels) + 2 * PENALTY * head[:, :-1].square().sum()).backward()
        assert head.grad.abs().max() < 1e-8


def test_the_resnets_fisher_of_three_classes(mnist):
    probe, task = Probe(32).double().eval().requires_grad_(False), unit("1v4v7")
    images, labels = task.examples(data := mnist.train.capped(2))
    [ours] = exact.fisher(probe, data, [task], PENALTY, "")
    weights = [convolution.weight.requires_grad_() for convolution in probe.convolutions]
    features = probe(probe.framed(images))
    head = as_matrix(fit_head([features.detach().numpy()[labels == n] for n in range(3)], PENALTY))
    expected = fisher_by_autograd(F.linear(features, head[:, :-1], head[:, -1]), weights)
    np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-18)


@pytest.mark.parametrize("task", order("3v5 0v2v6v9"))
def test_the_small_probes_closed_form(task, small, vectors):
    data = vectors.capped(8)
    [ours] = small.fisher(data, [task], PENALTY, "")
    examples, labels = task.examples(data)
    weight = torch.tensor(small.weight.T).double().requires_grad_()
    units = F.linear(
        torch.tensor(small.inputs(examples)), weight, torch.tensor(small.bias).double()
    ).relu()
    own = [units.detach().numpy()[labels == n] for n in range(len(task.classes))]
    head = as_matrix(fit_head(own, PENALTY))
    expected = fisher_by_autograd(F.linear(units, head[:, :-1], head[:, -1]), [weight])
    np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-15)


def test_composed_embeddings_follow_those_of_the_tasks_themselves(small, vectors):
    rng = np.random.default_rng(0)
    tasks = [task_of(sorted(rng.permutation(10)[:4].tolist())) for _ in range(40)]
    direct = small.embed(vectors, Pool(DIGITS.classes, tasks), PENALTY, "")
    pairs = small.embed(vectors, Pool(DIGITS.classes, [], [4, 4, 2]), PENALTY, "")
    members = np.array([places_of(task, range(10)) for task in tasks])
    composed = Composer(range(10), pairs).embeddings(members)
    assert np.corrcoef(composed.complexities(), direct.complexities())[0, 1] > 0.8
    assert (composed.tasks / composed.priors).mean() == pytest.approx(2, abs=0.1)


def test_a_probe_near_chance_is_warned_of():
    assert "its test accuracy is 5.0%, where guessing has 1.0%" in near_chance("pets", 0.05, 100)
    assert [near_chance("pets", accuracy, 100) for accuracy in (0.12, np.nan)] == [None, None]


def test_the_small_probe_goes_on_from_its_checkpoint(small, vectors, tmp_path, monkeypatch):
    given, fits = (vectors.capped(8), order("0v1 3v5 4v9"), PENALTY, ""), []
    whole, checkpoint = small.fisher(*given), Checkpoint(tmp_path / "checkpoint", seconds=0)

    def two_fits(*arguments):
        fits.append(1 / (2 - len(fits)))
        return fit_small_head(*arguments)

    monkeypatch.setattr(small_probe, "fit_small_head", two_fits)
    with pytest.raises(ZeroDivisionError):
        small.fisher(*given, checkpoint)
    fits.clear()
    np.testing.assert_array_equal(small.fisher(*given, checkpoint), whole)
    assert len(fits) == 1
