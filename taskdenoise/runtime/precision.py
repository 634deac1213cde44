"""bfloat16, on the CPUs that have instructions for it. Elsewhere it would be emulated, and far slower."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor


def fastest_precision(device: torch.device) -> torch.dtype:
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)  # torch 2.2 cannot tell
    return torch.bfloat16 if device.type == "cpu" and has_instructions() else torch.float32


def lowered(features: Tensor) -> AbstractContextManager[object]:
    """Within this, layers work in the precision of these features."""
    return torch.autocast(features.device.type, torch.bfloat16) if features.dtype == torch.bfloat16 else nullcontext()
