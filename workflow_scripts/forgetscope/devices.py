"""Choosing where a job computes."""

import ctypes
import os
import platform

import torch

from forgetscope.config.schema import Device
from forgetscope.errors import UserError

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
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")


def _tune_for_cpu() -> None:
    # Adam's averages decay through the denormal range, where arithmetic can be very slow.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors' memory, rather than fault it in again at every step.
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 1 << 29)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
