"""Elastic weight consolidation (Kirkpatrick et al. 2017).

    loss   mean cross-entropy + Σ over earlier tasks of λ/2·Σ F(θ − θ*)²

F is the diagonal Fisher information at that task's weights θ*.
"""

from forgetscope import Lesson, Method
from forgetscope.config.methods import EWCSettings


class ElasticWeights(Method, EWCSettings):
    def after_task(self, task: Lesson) -> None:
        model = self.model
        stiffness = self.strength * model.fisher(task.sample(self.fisher_samples))
        model.hold(stiffness, also=True)
