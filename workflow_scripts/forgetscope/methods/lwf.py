"""Learning without forgetting (Li and Hoiem 2016).

    loss   mean cross-entropy + λ·Σ over earlier heads of T²·KL(before ‖ now)

On the new task's images, each earlier head should answer as it did before this task, with both
answers softened by the temperature T. A shared head should do so on its earlier units. There is no
warm-up of the new head.
"""

import torch.nn.functional as F
from torch import Tensor

from forgetscope import Batch, Examples, Lesson, Method
from forgetscope.config.methods import LwFSettings


class Distillation(Method, LwFSettings):
    def before_task(self, task: Lesson) -> Examples:
        *earlier, own = self.model.heads
        if self.model.scenario != "task":
            held = [range(min(task.new_units, default=own.stop))] if earlier else []
        else:  # with no trunk to move them, Adam would only blow up their rounding errors
            held = [h for h in dict.fromkeys(earlier) if h != own and self.model.trunk_size]
        self.held = [slice(head.start, head.stop) for head in held]
        return task.with_targets(self.model.outputs(task)) if held else task

    def loss(self, new: Batch, *_: Batch) -> Tensor:
        loss, heat = F.cross_entropy(new.logits, new.labels), self.temperature
        for units in self.held:
            now, then = (
                (z[:, units] / heat).log_softmax(dim=1) for z in (new.outputs, new.targets)
            )
            divergence = (then.exp() * (then - now)).sum(dim=1).mean()
            loss = loss + self.strength * heat**2 * divergence
        return loss
