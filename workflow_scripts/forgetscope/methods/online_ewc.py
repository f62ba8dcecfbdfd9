"""Online EWC (Schwarz et al. 2018, "Progress & compress").

loss        mean cross-entropy + λ/2·Σ F(θ − θ*)²
each task   F ← γF + the diagonal Fisher information of that task,  θ* ← θ
"""

from forgetscope import Lesson, Method
from forgetscope.config.methods import OnlineEWCSettings


class OnlineEWC(Method, OnlineEWCSettings):
    def after_task(self, task: Lesson) -> None:
        fisher = self.model.fisher(task.sample(self.fisher_samples))
        self.model.hold(self.gamma * self.model.stiffness + self.strength * fisher)
