"""Memory aware synapses (Aljundi, Babiloni, Elhoseiny, Rohrbach and Tuytelaars 2018).

loss        mean cross-entropy + λ·Σ Ω(θ − θ*)²
each task   Ω ← Ω + the mean over its examples x of |∂‖outputs(x)‖²/∂θ|,  θ* ← θ
"""

from forgetscope import Lesson, Method
from forgetscope.config.methods import MASSettings


class MAS(Method, MASSettings):
    def after_task(self, task: Lesson) -> None:
        importance = self.model.sensitivity(task.sample(self.importance_samples))
        self.model.hold(self.model.stiffness + 2 * self.strength * importance)
