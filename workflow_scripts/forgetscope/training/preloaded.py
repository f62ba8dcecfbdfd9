"""Imports what training would load late, so that a server can do it once for all its jobs."""

import torch.fx.experimental.symbolic_shapes  # noqa: F401  # for a loss in a stack
from numba.core.registry import cpu_target

import forgetscope.methods
import forgetscope.training.fitting  # noqa: F401

cpu_target.target_context.refresh()  # as the first kernel would
