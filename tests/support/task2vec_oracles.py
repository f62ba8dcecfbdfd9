"""Task2Vec written straight from its definitions."""

import copy

import torch
import torch.nn.functional as F
from torchvision.models import resnet18


def plain_resnet(probe):
    network = resnet18()
    network.fc = torch.nn.Identity()
    network.to(probe.mean).load_state_dict(copy.deepcopy(probe.resnet.state_dict()))
    return network.eval(), [m for m in network.modules() if isinstance(m, torch.nn.Conv2d)]


def newton_head(features, labels, penalty):
    x = F.pad(features, (0, 1), value=1)
    ridge = F.pad(torch.full_like(features[0], penalty), (0, 1))
    head = torch.zeros_like(x[0])
    for _ in range(30):
        p = (x @ head).sigmoid()
        gradient = x.T @ (p - labels) / len(x) + 2 * ridge * head
        hessian = (x.T * p * (1 - p)) @ x / len(x) + 2 * ridge.diag()
        head -= torch.linalg.solve(hessian, gradient)
    return head


def brute_force_fisher(probe, images, labels, penalty):
    """The expected squared gradient of the log-likelihood, an image and a label at a time."""
    network, convolutions = plain_resnet(probe)
    inputs = probe.standardised(images)
    head = newton_head(network(inputs).detach(), labels, penalty)
    total = 0
    for image in inputs:
        z = network(image[None])[0] @ head[:-1] + head[-1]
        for log_chance in (F.logsigmoid(z), F.logsigmoid(-z)):
            weights = [convolution.weight for convolution in convolutions]
            gradients = torch.autograd.grad(log_chance, weights, retain_graph=True)
            squares = torch.cat([g.square().flatten(1).mean(dim=1) for g in gradients])
            total = total + log_chance.detach().exp() * squares
    return total / len(images)


def direct_variational(probe, images, labels, fit, beta, stream):
    """With a second convolution for the noise, and the divergence summed weight by weight."""
    network, convolutions = plain_resnet(probe)
    network.train().requires_grad_(False)
    inputs = probe.standardised(images)

    def draws(steps, own):
        chances = (1 / labels.bincount().double())[labels].cumsum(0)
        points = own.at("draws").uniform((steps, fit.batch_size)).double() * chances[-1]
        return torch.bucketize(points, chances)

    parts = inputs.tensor_split(-(-len(inputs) // fit.batch_size))
    features = torch.cat([network(part) for part in parts])
    head = torch.nn.Linear(512, 2).to(inputs)
    with torch.no_grad():
        for name, tensor in head.named_parameters():
            tensor.copy_(stream.at("head", name).uniform(tensor.shape, -(512**-0.5), 512**-0.5))
    optimiser = torch.optim.Adam(head.parameters(), lr=4e-4, weight_decay=1e-4)
    for batch in draws(fit.head_steps, stream.at("head")):
        optimiser.zero_grad()
        F.cross_entropy(head(features[batch]), labels[batch]).backward()
        optimiser.step()

    weights = [convolution.weight for convolution in convolutions]
    sigmas = [(0.05 * w.var(dim=(1, 2, 3), keepdim=True) + 1e-8).log() for w in weights]
    lambdas = [(w.square().mean() + 1e-8).log() for w in weights]
    variances = [tensor.requires_grad_() for tensor in sigmas + lambdas]
    groups = [{"params": variances, "lr": 1e-2}, {"params": head.parameters(), "lr": 5e-4}]
    optimiser = torch.optim.Adam(groups)

    def add_noise(convolution, given, output):
        index = convolutions.index(convolution)
        kernel = sigmas[index].exp().expand_as(convolution.weight)
        variance = F.conv2d(
            given[0] ** 2 + 0.01, kernel, None, convolution.stride, convolution.padding
        )
        return output + variance.sqrt() * next(noise).normal(output.shape)

    for convolution in convolutions:
        convolution.register_forward_hook(add_noise)
    for step, batch in enumerate(draws(fit.steps, stream)):
        noise = (stream.at(step, index) for index in range(len(convolutions)))
        divergence = sum(
            ((w**2 + sigma.exp()) / lam.exp() + lam - sigma - 1).sum()
            for w, sigma, lam in zip(weights, sigmas, lambdas, strict=True)
        )
        optimiser.zero_grad()
        loss = F.cross_entropy(head(network(inputs[batch])), labels[batch]) + beta * divergence
        loss.backward()
        optimiser.step()
    embedding = torch.cat([(-sigma).exp().flatten() for sigma in sigmas])
    prior = torch.cat(
        [(-lam).exp().expand(len(w)) for lam, w in zip(lambdas, weights, strict=True)]
    )
    return embedding.detach(), prior.detach()
