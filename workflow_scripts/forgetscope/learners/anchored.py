"""Adam with a quadratic pull towards the starting weights, and the path integral of the loss."""

import ctypes
import functools
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from forgetscope.learners.adam import BETA1, BETA2, Adam
from forgetscope.progress import log

SOURCE = Path(__file__).with_name("fused_step.c")
C_TYPES = {torch.float32: ("float", ctypes.c_float), torch.float64: ("double", ctypes.c_double)}
FLAGS = "-O3 -march=native -ffp-contract=off -fno-math-errno -shared -fPIC"


class Anchored:
    """Descends on loss + ½·Σ stiffness·(θ − anchor)². Write the loss's gradient to `gradient`."""

    def __init__(self, anchor: Tensor, stiffness: Tensor, learning_rate: float) -> None:
        self.anchor, self.stiffness = anchor, stiffness
        self.adam = adam = Adam(anchor.clone(), learning_rate)
        self.gradient = torch.empty_like(anchor)
        self.path = torch.zeros_like(anchor)  # Σ −gradient·Δθ
        self._kernel = fused_step(anchor.dtype) if anchor.device.type == "cpu" else None
        buffers = self.gradient, adam.weights, adam.mean, adam.square, anchor, stiffness, self.path
        self._addresses = [buffer.data_ptr() for buffer in buffers] if self._kernel else []

    def step(self) -> None:
        if self._kernel:
            self._kernel(self.anchor.numel(), *self._addresses, *self.adam.advance())
        else:
            total = (self.adam.weights - self.anchor).mul_(self.stiffness).add_(self.gradient)
            self.path += self.adam.step(total).mul_(self.gradient)


@functools.cache
def fused_step(dtype: torch.dtype) -> Callable[..., None] | None:
    """Compiled afresh in each job: that takes a tenth of a second, and suits the job's node."""
    name, real = C_TYPES[dtype]
    constants = [f"-DREAL={name}", f"-DBETA1={BETA1}", f"-DBETA2={BETA2}"]
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "fused_step.so")
        try:
            command = [*compiler, *FLAGS.split(), *constants, SOURCE, "-o", library, "-lm"]
            subprocess.run(command, check=True, capture_output=True)
            kernel = ctypes.CDLL(str(library)).fused_step
        except (OSError, subprocess.CalledProcessError):
            log.warning("no compiler")
            return None
    kernel.argtypes, kernel.restype = [ctypes.c_int64, *[ctypes.c_void_p] * 7, real, real], None
    return kernel
