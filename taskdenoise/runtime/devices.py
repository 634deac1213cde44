"""Choosing where the networks run, and saying why."""

from dataclasses import dataclass
from functools import cache

import torch

from taskdenoise.core.errors import InputError


@dataclass(frozen=True)
class DeviceChoice:
    device: torch.device
    reason: str

    def __str__(self) -> str:
        return f"{'GPU' if self.device.type == 'cuda' else 'CPU'}: {self.reason}."


def on_cpu(reason: str) -> DeviceChoice:
    return DeviceChoice(torch.device("cpu"), reason)


def choose_device(wanted: str = "auto") -> DeviceChoice:
    if wanted not in ("auto", "cpu", "cuda"):
        raise InputError(f'The device must be "auto", "cpu" or "cuda", not {wanted!r}.')
    if wanted == "cpu":
        return on_cpu("as you chose")
    obstacle = _cuda_obstacle()
    if not obstacle:
        torch.backends.cudnn.allow_tf32 = False  # its ten bits would round air to half a Hounsfield unit
        return DeviceChoice(torch.device("cuda"), torch.cuda.get_device_name())
    if wanted == "cuda":
        raise InputError(f"CUDA cannot be used: {obstacle}. Choose the device auto or cpu.")
    return on_cpu(obstacle)


def gpu_failure(error: Exception) -> str:
    return f"the GPU failed ({str(error).partition(chr(10))[0]})"


@cache
def _cuda_obstacle() -> str:
    if not torch.backends.cuda.is_built():
        return "this PyTorch was built without CUDA"
    if not torch.cuda.is_available():
        return "no NVIDIA GPU with a recent enough driver was found"
    try:  # a GPU too old or too new for this build is reported as available
        ones = torch.ones(1, 1, 3, 3, device="cuda")
        torch.nn.functional.conv2d(ones, ones).item()
    except RuntimeError as error:
        return gpu_failure(error)
    return ""
