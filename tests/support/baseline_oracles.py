"""The six baselines as one plain loop, with each method's gradient written from its equation.

It shares nothing with forgetscope.baselines but the order in which random numbers are drawn.
"""

import itertools
import math

import torch
from torch import nn


def new_layer(inputs, units, stream):
    return [
        w.detach().to(stream.device, stream.dtype) for w in nn.Linear(inputs, units).parameters()
    ]


def logits(trunk, head, images):
    x = images.flatten(1)
    for weight, bias in zip(trunk[::2], trunk[1::2], strict=True):
        x = (x @ weight.T + bias).clamp(min=0)
    return x @ head[0].T + head[1]


def surprise(trunk, head, images, labels):
    return -logits(trunk, head, images).log_softmax(dim=1)[range(len(labels)), labels].mean()


def fisher(trunk, head, images):
    """The covariance of the logits' slopes under the model's own chances, weight by weight."""
    chances = logits(trunk, head, images).softmax(dim=1).detach()
    slopes = torch.func.jacrev(lambda weights: logits(weights, head, images))(trunk)
    variances = []
    for slope in slopes:  # by image, class and weight
        p = chances.view(*chances.shape, *[1] * (slope.dim() - 2))
        variances.append(((p * slope**2).sum(dim=1) - (p * slope).sum(dim=1) ** 2).mean(dim=0))
    return [variance.detach() for variance in variances]


def some(count, images, labels):
    rows = torch.randperm(len(labels))[:count]
    return images[rows], labels[rows]


class Plain:
    def __init__(self, settings, trunk):
        self.settings, self.trunk, self.heads = settings, trunk, {}
        self.kept, self.anchors, self.teacher = {}, [], None

    @property
    def weights(self):
        return list(itertools.chain(self.trunk, *self.heads.values()))

    def slopes(self, loss):
        return list(torch.autograd.grad(loss, self.weights, materialize_grads=True))

    def plus(self, gradient, loss):
        return [g + more for g, more in zip(gradient, self.slopes(loss), strict=True)]

    def kept_losses(self, count):
        return [
            surprise(self.trunk, self.heads[name], *some(count, *examples))
            for name, examples in self.kept.items()
        ]

    def memory_loss(self):
        losses = self.kept_losses(math.ceil(self.settings.batch_size / len(self.kept)))
        return sum(losses) / len(losses)

    def finetune(self, gradient, images):
        return gradient

    def ewc(self, gradient, images):
        for information, anchors in self.anchors:
            for i, weight in enumerate(self.trunk):
                pull = self.settings.strength * information[i] * (weight.detach() - anchors[i])
                gradient[i] = gradient[i] + pull
        return gradient

    def lwf(self, gradient, images):
        """Soft cross-entropy, which has the divergence's gradient."""
        heat, loss = self.settings.temperature, 0
        for head in list(self.heads.values())[:-1]:
            targets = (logits(*self.teacher[id(head)], images) / heat).softmax(dim=1)
            loss -= (targets * (logits(self.trunk, head, images) / heat).log_softmax(dim=1)).sum()
        return self.plus(gradient, self.settings.strength * heat**2 * loss / len(images))

    def replay(self, gradient, images):
        return self.plus(gradient, self.memory_loss())

    def agem(self, gradient, images):
        reference = self.slopes(self.memory_loss())
        g, r = (torch.cat([t.flatten() for t in tensors]) for tensors in (gradient, reference))
        if g @ r >= 0:
            return gradient
        return [a - (g @ r) / (r @ r) * b for a, b in zip(gradient, reference, strict=True)]

    def joint(self, gradient, images):
        return self.plus(gradient, sum(self.kept_losses(self.settings.batch_size)))

    def learn(self, name, head, x, y):
        settings = self.settings
        self.teacher = {
            id(own): [[w.detach().clone() for w in part] for part in (self.trunk, own)]
            for own in self.heads.values()
        }
        self.heads[name] = head
        rule = getattr(self, settings.method) if len(self.heads) > 1 else self.finetune
        adam = torch.optim.Adam([w.requires_grad_() for w in self.weights], settings.learning_rate)
        for _ in range(settings.epochs):
            for rows in torch.randperm(len(y)).split(settings.batch_size):
                gradient = self.slopes(surprise(self.trunk, head, x[rows], y[rows]))
                for weight, slope in zip(self.weights, rule(gradient, x[rows]), strict=True):
                    weight.grad = slope
                adam.step()

        if settings.method == "ewc":
            information = fisher(self.trunk, head, some(settings.fisher_samples, x, y)[0])
            self.anchors.append((information, [w.detach().clone() for w in self.trunk]))
        elif settings.method == "joint":
            self.kept[name] = x, y
        elif settings.method in ("replay", "agem"):
            share = settings.memory_size // len(self.heads)
            self.kept[name] = some(share, x, y)
            self.kept = {key: (a[:share], b[:share]) for key, (a, b) in self.kept.items()}


def plain_baseline(recipe, sequence, feed, stream):
    """For an MLP. Yields, after every task, the scores on all tasks so far."""
    widths = [math.prod(feed.dataset.image_shape), *recipe.network.hidden]
    stream.at("trunk").seed_globals()
    trunk = [w for pair in itertools.pairwise(widths) for w in new_layer(*pair, stream)]
    plain = Plain(recipe.learner, trunk)
    for unit in sequence:
        task = feed.train(unit)
        stream.at("learn", unit.name).seed_globals()
        plain.learn(unit, new_layer(widths[-1], task.classes, stream), task.images, task.labels)
        with torch.no_grad():
            scores = [logits(trunk, head, feed.test(t)[0]) for t, head in plain.heads.items()]
        yield scores
