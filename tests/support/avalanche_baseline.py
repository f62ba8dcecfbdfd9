"""Avalanche's SI and Replay with everything that is optional turned off. For the benchmark only."""

import warnings
from functools import partial

import torch
from avalanche.benchmarks import benchmark_from_datasets
from avalanche.benchmarks.utils import AvalancheDataset, DataAttribute
from avalanche.evaluation.metrics import accuracy_metrics
from avalanche.training import Replay, SynapticIntelligence
from avalanche.training.plugins import EvaluationPlugin

from support.oracles import plain_trunk


class Examples(torch.utils.data.Dataset):
    """Tensors already in memory, with no transforms."""

    def __init__(self, images, labels):
        self.images, self.labels = images.unbind(), labels.tolist()
        self.targets = self.labels

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.images[index], self.labels[index], 0


def si_errors(recipe, sequence, feed, _stream):
    """One head is swapped in and out, which is quicker than Avalanche's multi-head classifier."""
    settings = recipe.learner
    trunk = plain_trunk(recipe.network, feed.dataset.image_shape)
    head = torch.nn.Linear(recipe.network.dense_layers[-1], 2)
    model = torch.nn.Sequential(trunk, head)
    tasks = [feed.train(task) for task in sequence]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        datasets = [AvalancheDataset([Examples(task.images, task.labels)]) for task in tasks]
        strategy = SynapticIntelligence(
            model=model,
            optimizer=torch.optim.Adam(model.parameters(), settings.learning_rate, fused=True),
            criterion=torch.nn.CrossEntropyLoss(),
            si_lambda=settings.strength,
            eps=settings.damping,
            train_mb_size=settings.batch_size,
            train_epochs=settings.epochs,
            evaluator=EvaluationPlugin(loggers=[]),
            eval_every=-1,
        )
    strategy.plugins[0].excluded_parameters = {"1.weight", "1.bias"}
    heads, matrix = {}, []
    stream = benchmark_from_datasets(train=datasets).train_stream
    for task, experience in zip(sequence, stream, strict=True):
        head.reset_parameters()
        strategy.train(experience, num_workers=0, pin_memory=False)
        heads[task] = [tensor.detach().clone() for tensor in head.parameters()]
        with torch.no_grad():
            tests = ((own, *feed.test(seen)) for seen, own in heads.items())
            guesses = ((torch.nn.functional.linear(trunk(x), *own), y) for own, x, y in tests)
            matrix.append([float((z.argmax(dim=1) != y).float().mean()) for z, y in guesses])
    return matrix


def replay_errors(recipe, sequence, feed, _stream, own_eval=False):
    """A linear head. The tests are a plain loop's, or with `own_eval` Avalanche's slower ones."""
    settings, tasks = recipe.learner, [feed.train(task) for task in sequence]
    model = torch.nn.Linear(feed.dataset.image_shape[0], len(feed.dataset.classes))

    def dataset(images, labels):
        attributes = {"targets": labels.tolist(), "targets_task_labels": [0] * len(labels)}
        given = [DataAttribute(values, name) for name, values in attributes.items()]
        return AvalancheDataset([Examples(images, labels)], data_attributes=given)

    tests, matrix = list(map(feed.test, sequence)), []
    with warnings.catch_warnings(record=True):
        streams = benchmark_from_datasets(
            train=[dataset(task.images, task.labels) for task in tasks],
            test=[dataset(*own) for own in tests[: None if own_eval else 1]],
        )
        strategy = Replay(
            model=model,
            optimizer=torch.optim.Adam(model.parameters(), settings.learning_rate, fused=True),
            criterion=torch.nn.CrossEntropyLoss(),
            mem_size=settings.memory_size,
            train_mb_size=settings.batch_size,
            train_epochs=settings.epochs,
            eval_mb_size=1024,
            evaluator=EvaluationPlugin(accuracy_metrics(experience=own_eval), loggers=[]),
            eval_every=-1,
        )
        for count, experience in enumerate(streams.train_stream, start=1):
            strategy.train(experience, num_workers=0, pin_memory=False)
            if own_eval:
                matrix.append(strategy.eval(streams.test_stream[:count], pin_memory=False))
                continue
            with torch.no_grad():
                width = sequence[count - 1].outputs
                wrong = (model(x)[:, :width].argmax(dim=1) != y for x, y in tests[:count])
                matrix.append([float(own.float().mean()) for own in wrong])
    return matrix


LOOPS = {
    "si": {"Avalanche": si_errors},
    "replay": {
        "Avalanche": replay_errors,
        "Avalanche with its eval": partial(replay_errors, own_eval=True),
    },
}
