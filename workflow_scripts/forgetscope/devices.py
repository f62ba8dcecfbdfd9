"""Choosing where a job computes."""

import os

import torch

from forgetscope.config.schema import Device
from forgetscope.errors import UserError


def use_device(choice: Device) -> torch.device:
    """The device for this process, set up so that a job repeats itself exactly."""
    if choice == "cpu" or (choice == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UserError("device: PyTorch finds no CUDA device here. Use 'auto' or 'cpu'.")
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
