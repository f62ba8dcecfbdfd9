"""Elastic weight consolidation (Kirkpatrick et al. 2017).

    loss   cross-entropy + Σ over earlier tasks of λ/2·Σ F(θ − θ*)²

F is the diagonal Fisher information at that task's weights θ*. The trunk is held, and so are the
earlier units of a shared head. Other tasks' own heads get no gradient.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from forgetscope import Task
from forgetscope.baselines.finetune import FineTuning
from forgetscope.config.methods import EWCSettings
from forgetscope.learners.heads import GrowingHead


class EWC(FineTuning, EWCSettings):
    def setup(self) -> None:
        self.weights = [weight for weight in self.model.trunk.parameters() if weight.requires_grad]
        self.anchors: list[tuple[Tensor, Tensor]] = []

    def learn(self, task: Task) -> None:
        if self.model.scenario != "task":  # new units must come last, to line up with the anchors
            held = *self.model.trunk.parameters(), *self.model.heads[task.name].parameters()
            self.weights = [weight for weight in held if weight.requires_grad]
        super().learn(task)
        if self.weights:
            self.anchors.append((self.fisher(task), _flat(self.weights).detach()))

    def loss(self, task: str, images: Tensor, labels: Tensor) -> Tensor:
        loss = super().loss(task, images, labels)
        if not self.anchors:
            return loss
        weights = _flat(self.weights)
        penalty = sum(f @ (weights[: len(f)] - anchor).square() for f, anchor in self.anchors)
        return loss + self.strength / 2 * penalty

    def fisher(self, task: Task) -> Tensor:
        """Image by image, and in expectation over the model's own labels."""
        self.model.eval()
        images, _ = task.sample(self.fisher_samples)
        head = self.model.heads[task.name]
        only_head = list(map(id, self.weights)) == list(map(id, head.parameters()))
        if only_head and isinstance(head, GrowingHead):
            return _linear_fisher(head, self.model.trunk(images))
        total = torch.zeros_like(_flat(self.weights))
        for image in images.split(1):
            for log_chance in self.model(image, task.name)[0].log_softmax(dim=0):
                slopes = torch.autograd.grad(
                    log_chance, self.weights, retain_graph=True, materialize_grads=True
                )
                total += log_chance.detach().exp() * _flat(slopes).square()
        return total / len(images)


@torch.no_grad()
def _linear_fisher(head: GrowingHead, features: Tensor) -> Tensor:
    """The mean of p(1 − p)x², which spares a backward pass for every image and class."""
    chances = head(features).softmax(dim=1)
    blocks = (chances * (1 - chances)).T.split([block.out_features for block in head])
    terms = (term for own in blocks for term in (own @ features.square(), own.sum(dim=1)))
    return _flat(terms) / len(features)


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])
