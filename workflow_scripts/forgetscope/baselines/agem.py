"""Averaged gradient episodic memory (Chaudhry, Ranzato, Rohrbach and Elhoseiny 2019).

    g ← g − min(0, g·r)/(r·r)·r

for the gradient g on the new task, and r on a batch from the memory, which is Replay's. As in other
ports, the projected gradient then goes to Adam; the original uses plain SGD.
"""

import torch
from torch import Tensor

from forgetscope.baselines.finetune import FineTuning
from forgetscope.baselines.replay import Replay


class AGEM(Replay):
    def loss(self, task: str, images: Tensor, labels: Tensor) -> Tensor:
        return FineTuning.loss(self, task, images, labels)

    def before_step(self) -> None:
        if not self.memory:
            return
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        reference = torch.autograd.grad(self.remembered_loss(), weights, materialize_grads=True)
        slopes = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
        agreement = torch.stack([(g * r).sum() for g, r in zip(slopes, reference, strict=True)])
        length = torch.stack([r.square().sum() for r in reference]).sum()
        conflict = agreement.sum().clamp(max=0) / length.clamp(min=torch.finfo(length.dtype).tiny)
        for weight, g, r in zip(weights, slopes, reference, strict=True):
            weight.grad = g - conflict * r
