"""The three CT networks behind one call, for training and use alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from taskdenoise.arrays import Floats
from taskdenoise.blur import blur
from taskdenoise.ct.fast_network import FastNetwork
from taskdenoise.ct.paper_networks import RedCnn, SigmaCnn
from taskdenoise.tensors import to_tensor

_CLASSES = {"fast": FastNetwork, "scnn": SigmaCnn, "redcnn": RedCnn}


def build_network(model: str, **options: Any) -> nn.Module:
    network: nn.Module = _CLASSES[model](**options).to(memory_format=torch.channels_last)
    return network


def run_network(network: nn.Module, stacks: Floats, sigmas: Sequence[float]) -> Tensor:
    """Take [n, 3, y, x] HU (a slice, then two neighbours) and return [n, y, x]. Only `scnn` reads the sigmas."""
    device = next(network.parameters()).device
    output: Tensor
    if isinstance(network, SigmaCnn):
        pairs = np.array([[hu, blur(hu, sigma)] for hu, sigma in zip(stacks[:, 0], sigmas, strict=True)])
        output = network(to_tensor(pairs).to(device), torch.tensor(sigmas, dtype=torch.float32, device=device))
    else:
        output = network(to_tensor(stacks[:, :1] if isinstance(network, RedCnn) else stacks).to(device))
    return output[:, 0]
