"""Experience replay from a reservoir (Riemer et al. 2019; Chaudhry et al. 2019).

    loss   mean cross-entropy over the new batch and a batch from the memory

The memory is a uniform sample of all the examples so far, so it needs no boundaries between tasks.
"""

from forgetscope import Method, Reservoir
from forgetscope.config.methods import MemorySettings


class ER(Method, MemorySettings):
    def setup(self) -> None:
        self.memory = Reservoir(self.memory_size, draws=[self.replay_batch_size or self.batch_size])
