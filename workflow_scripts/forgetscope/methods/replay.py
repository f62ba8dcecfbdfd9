"""Replay from a memory that is filled after each task (Chaudhry et al. 2019; Hsu et al. 2018).

    loss   mean cross-entropy over the new batch and a batch from the memory

The memory holds random examples, with a share for each earlier task by its number of classes.
"""

from forgetscope import Lesson, Memory, Method
from forgetscope.config.methods import MemorySettings


class TaskReplay(Method, MemorySettings):
    def setup(self) -> None:
        self.memory = Memory(self.memory_size, draws=[self.replay_batch_size or self.batch_size])

    def after_task(self, task: Lesson) -> None:
        self.memory.keep(task)
