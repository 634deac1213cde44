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
        return f"{'CPU' if self.device.type == 'cpu' else 'GPU'}: {self.reason}."


def on_cpu(reason: str) -> DeviceChoice:
    return DeviceChoice(torch.device("cpu"), reason)


def choose_device(wanted: str = "auto", *, apple: bool = False) -> DeviceChoice:
    """`apple` allows Apple's GPU, for work that needs neither complex numbers nor double precision."""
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
    if apple and torch.backends.mps.is_available():
        obstacle = _failure_on("mps")
        if not obstacle:
            return DeviceChoice(torch.device("mps"), "Apple's, through Metal")
    return on_cpu(obstacle)


def gpu_failure(error: Exception) -> str:
    return f"the GPU failed ({str(error).partition(chr(10))[0]})"


@cache
def _cuda_obstacle() -> str:
    if not torch.backends.cuda.is_built():
        return "this PyTorch was built without CUDA"
    if not torch.cuda.is_available():
        return "no NVIDIA GPU with a recent enough driver was found"
    return _failure_on("cuda")


def _failure_on(device: str) -> str:
    try:  # a GPU too old or too new for this build is reported as available
        ones = torch.ones(1, 1, 3, 3, device=device)
        torch.nn.functional.conv2d(ones, ones).item()
    except RuntimeError as error:
        return gpu_failure(error)
    return ""
