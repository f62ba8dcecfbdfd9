"""The learners as plain PyTorch loops: one model, one sequence, autograd and torch.optim.

They share nothing with the engine but the keys of its random numbers. Each yields, after every
task, its scores on all tasks so far.
"""

import itertools
import math

import torch
import torch.nn.functional as F
from scipy.stats import truncnorm
from torch import nn
from torch.distributions import Normal, kl_divergence

from forgetscope.methods.vcl import chunk_sizes
from support.baseline_oracles import plain_baseline


class Dropout(nn.Module):
    def __init__(self, rate, depth):
        super().__init__()
        self.rate, self.depth, self.stream = rate, depth, None

    def forward(self, x):
        if not self.training:
            return x
        stream = self.stream.at(self.depth)
        draws = stream.uniform(x.T.shape).T if x.dim() == 2 else stream.uniform(x.shape)
        return x * (draws >= self.rate) / (1 - self.rate)


def plain_trunk(network, image_shape):
    layers = []
    if network.kind == "cnn":
        layers += [nn.Conv2d(image_shape[0], 32, 3, padding=1), nn.ReLU()]
        layers += [nn.Conv2d(32, 32, 3), nn.ReLU(), nn.MaxPool2d(2), Dropout(0.25, 1).eval()]
        layers += [nn.Conv2d(32, 64, 3, padding=1), nn.ReLU()]
        layers += [nn.Conv2d(64, 64, 3), nn.ReLU(), nn.MaxPool2d(2), Dropout(0.25, 3).eval()]
    layers.append(nn.Flatten())
    width = nn.Sequential(*layers)(torch.zeros(1, *image_shape)).shape[1]
    for index, pair in enumerate(itertools.pairwise([width, *network.dense_layers])):
        layers += [nn.Linear(*pair), nn.ReLU()]
        if network.kind == "cnn":
            layers.append(Dropout(0.5, 4 + index))
    return nn.Sequential(*layers)


def plain_si(recipe, sequence, feed, stream, penalised=True):
    """Without the penalty, this is fine-tuning."""
    settings = recipe.learner
    trunk = plain_trunk(recipe.network, feed.dataset.image_shape).to(stream.device, stream.dtype)
    dropouts = [module for module in trunk if isinstance(module, Dropout)]
    with torch.no_grad():
        for index, weight in enumerate(trunk.parameters()):
            if weight.dim() == 1:
                weight.zero_()
            else:
                bound = math.sqrt(6 / (weight[0].numel() + weight[:, 0].numel()))
                weight.copy_(stream.at("trunk", index).uniform(weight.shape, -bound, bound))
    shared, heads = list(trunk.parameters()), {}
    omega = [torch.zeros_like(weight) for weight in shared]

    for unit in sequence:
        task, name = feed.train(unit), unit.name
        head = heads[unit] = nn.Linear(recipe.network.dense_layers[-1], task.classes)
        own = [nn.init.zeros_(w) for w in head.to(stream.device, stream.dtype).parameters()]
        anchors = [weight.detach().clone() for weight in shared]
        paths = [torch.zeros_like(weight) for weight in shared]
        optimiser = torch.optim.Adam(shared + own, lr=settings.learning_rate, fused=True)
        orders = (
            stream.at("batches", name, epoch).permutation(len(task.labels))
            for epoch in range(settings.epochs)
        )
        trunk.train()
        for step, batch in enumerate(b for o in orders for b in o.split(settings.batch_size)):
            for dropout in dropouts:
                dropout.stream = stream.at("dropout", name, step)
            optimiser.zero_grad()
            F.cross_entropy(head(trunk(task.images[batch])), task.labels[batch]).backward()
            moving = [
                (path, weight, weight.grad.clone(), weight.detach().clone())
                for path, weight in zip(paths, shared, strict=True)
            ]
            if penalised and len(heads) > 1:
                terms = zip(omega, shared, anchors, strict=True)
                penalty = sum((o * (weight - anchor) ** 2).sum() for o, weight, anchor in terms)
                (settings.strength * penalty).backward()
            optimiser.step()
            for path, weight, gradient, before in moving:
                path.addcmul_(gradient, weight.detach() - before, value=-1)
        trunk.eval()
        with torch.no_grad():
            omega = [
                (o + path / ((weight - anchor) ** 2 + settings.damping)).relu()
                for o, path, weight, anchor in zip(omega, paths, shared, anchors, strict=True)
            ]
            scores = [
                torch.cat([head(trunk(part)) for part in feed.test(seen)[0].split(256)])
                for seen, head in heads.items()
            ]
        yield scores


def truncated_normal(widths, stream):
    shapes = [shape for a, b in itertools.pairwise(widths) for shape in ((b, a), (b,))]
    draws = (stream.at(index).uniform(shape) for index, shape in enumerate(shapes))
    return [torch.tensor(0.1 * truncnorm.ppf(u.cpu(), -2, 2)).to(u) for u in draws]


def forward(weights, x):
    for depth, (weight, bias) in enumerate(zip(weights[::2], weights[1::2], strict=True)):
        # With sampled weights, einsum makes the first layer one wide product.
        x = (
            torch.einsum("...ni,...oi->...no", x.relu() if depth else x, weight)
            + bias[..., None, :]
        )
    return x


def forward_local(q, x, samples, stream, chunk_size):
    """q is a list of (mean, log-variance). Returns logits by sample, image and class."""
    sizes = [len(part) for part in x.split(chunk_size)]
    for depth, ((w, w_log), (b, b_log)) in enumerate(zip(q[::2], q[1::2], strict=True)):
        x = x.relu() if depth else x
        noise = [stream.at(i, depth).normal((len(b), samples, n)) for i, n in enumerate(sizes)]
        deviation = F.linear(x**2, w_log.exp(), b_log.exp()).sqrt()
        x = F.linear(x, w, b) + deviation * torch.cat(noise, dim=2).permute(1, 2, 0)
    return x


def fit_posterior(start, prior, x, y, settings, stream):
    q = [[tensor.clone().requires_grad_() for tensor in pair] for pair in start]
    optimiser = torch.optim.Adam(itertools.chain(*q), lr=settings.learning_rate, fused=True)

    def normal(mean, log_variance):
        return Normal(mean, (log_variance / 2).exp(), validate_args=False)

    for step in range(settings.epochs):
        if settings.sampling == "local":
            logits = forward_local(q, x, 1, stream.at(step), chunk_sizes(x.device)[0])
        else:
            shapes = [(settings.weight_samples, *mean.shape) for mean, _ in q]
            noise = [stream.at(step, index).normal(shape) for index, shape in enumerate(shapes)]
            drawn = [m + (v / 2).exp() * e for (m, v), e in zip(q, noise, strict=True)]
            logits = forward(drawn, x)
        error = F.cross_entropy(logits.flatten(0, 1), y.repeat(len(logits)))
        kl = sum(kl_divergence(normal(*a), normal(*b)).sum() for a, b in zip(q, prior, strict=True))
        optimiser.zero_grad()
        (error + settings.strength * kl / len(y)).backward()
        optimiser.step()
    return [[tensor.detach() for tensor in pair] for pair in q]


def choose_coreset(x, settings, stream):
    order = stream.permutation(len(x)).tolist()
    if settings.coreset_selection == "random":
        return order[: settings.coreset_size]
    chosen = order[:1]
    while len(chosen) < settings.coreset_size:
        chosen.append(int(torch.cdist(x, x[chosen]).min(dim=1).values.argmax()))
    return chosen


def plain_vcl(recipe, sequence, feed, stream):
    """With a coreset, if the recipe has one."""
    settings, hidden = recipe.learner, recipe.network.dense_layers
    trunk, heads, coresets = None, {}, {}

    def gaussians(means, log_variance):
        return [[mean.detach(), torch.full_like(mean, log_variance)] for mean in means]

    for unit in sequence:
        task, name = feed.train(unit), unit.name
        x, y = task.images.flatten(1), task.labels
        head = truncated_normal([hidden[-1], task.classes], stream.at("head", name))
        if trunk is None:
            weights = truncated_normal([x.shape[1], *hidden], stream.at("trunk")) + head
            optimiser = torch.optim.Adam(
                [weight.requires_grad_() for weight in weights], settings.learning_rate, fused=True
            )
            for _ in range(settings.epochs):
                optimiser.zero_grad()
                F.cross_entropy(forward(weights, x), y).backward()
                optimiser.step()
            start = gaussians(weights, settings.initial_log_variance)
            prior = gaussians(map(torch.zeros_like, weights), 0)
        else:
            start = trunk + gaussians(head, settings.initial_log_variance)
            prior = trunk + gaussians(map(torch.zeros_like, head), 0)
        if settings.method == "coreset_vcl":
            held = choose_coreset(x, settings, stream.at("coreset", name))
            rest = sorted(set(range(len(y))) - set(held))
            coresets[unit], x, y = (x[held], y[held]), x[rest], y[rest]
        posterior = fit_posterior(start, prior, x, y, settings, stream.at("noise", name))
        trunk, heads[unit] = posterior[:-2], posterior[-2:]

        scores = []
        for seen, own_head in heads.items():
            q = trunk + own_head
            if coresets:
                q = fit_posterior(
                    q, q, *coresets[seen], settings, stream.at("coreset noise", seen.name)
                )
            images, samples = feed.test(seen)[0].flatten(1), settings.prediction_samples
            logits = forward_local(
                q,
                images,
                samples,
                stream.at("prediction", seen.name),
                chunk_sizes(images.device)[1],
            )
            scores.append(logits.softmax(dim=2).mean(dim=0))
        yield scores


def plain_scores(recipe, sequence, feed, stream):
    loops = {"si": plain_si, "vcl": plain_vcl, "coreset_vcl": plain_vcl}
    return list(loops.get(recipe.learner.method, plain_baseline)(recipe, sequence, feed, stream))


def plain_errors(recipe, sequence, feed, stream):
    return [
        [
            float((scores.argmax(dim=1) != feed.test(task)[1]).double().mean())
            for task, scores in zip(sequence, row, strict=False)
        ]
        for row in plain_scores(recipe, sequence, feed, stream)
    ]
