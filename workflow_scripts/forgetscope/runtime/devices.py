"""Choosing where a job computes."""

import ctypes
import fcntl
import gc
import itertools
import os
import platform
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from forgetscope.config.schema import Device
from forgetscope.core.errors import UserError
from forgetscope.core.storage import digest

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def use_device(choice: Device) -> torch.device:
    """The device for this process, set up so that a job repeats itself exactly."""
    if choice == "cpu" or (choice == "auto" and not torch.cuda.is_available()):
        _tune_for_cpu()
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UserError("device: PyTorch finds no CUDA device here. Use 'auto' or 'cpu'.")
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.allow_tf32 = False
    torch.cuda.set_device(least_busy(_visible_gpus()))
    return torch.device("cuda")


def least_busy(gpus: Sequence[str]) -> int:
    """Take a seat on the GPU that has fewest jobs. The seat is a lock, freed as this job ends."""
    seats = Path(tempfile.gettempdir(), f"forgetscope-gpus-{os.getuid()}")
    for seat in itertools.count() if len(gpus) > 1 else ():
        seats.mkdir(mode=0o700, exist_ok=True)
        for index, gpu in enumerate(gpus):
            lock = os.open(seats / f"{digest(gpu)[:16]}-{seat}", os.O_CREAT | os.O_RDWR, 0o600)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return index
            except BlockingIOError:
                os.close(lock)
    return 0


def _visible_gpus() -> list[str]:
    """By the names that other processes know them by."""
    count, named = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [str(name).strip() for name in (named.split(",") if named else range(count))][:count]


def _tune_for_cpu() -> None:
    gc.freeze()  # or every full collection walks all of PyTorch's modules
    # Adam's averages decay through the denormal range, where arithmetic can be very slow.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors' memory, rather than fault it in again at every step.
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 1 << 29)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
