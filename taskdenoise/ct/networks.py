"""The three CT networks behind one call, for training and use alike."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from taskdenoise.core.arrays import Floats
from taskdenoise.core.blur import blur
from taskdenoise.ct.fast_network import FastNetwork
from taskdenoise.ct.paper_networks import RedCnn, SigmaCnn
from taskdenoise.ct.thin_network import ThinNetwork


class FastNetworks(FastNetwork):
    """What a weights file of `fast` holds: the network for any slice and, if it was trained, one for thin slices."""

    def __init__(self, thin: bool = False, encode_fine: Literal[False] = False, **options: Any) -> None:
        """The files of 0.5.0 name `encode_fine`, always as false."""
        super().__init__(**options)
        self._options = options
        self.thin = ThinNetwork(**options) if thin else None

    def add_thin(self) -> ThinNetwork:
        """Start the network for thin slices as a copy of this one."""
        thin = ThinNetwork(**self._options)
        thin.load_state_dict(self.state_dict(), strict=False)
        self.thin = thin
        return thin


_CLASSES = {"fast": FastNetworks, "scnn": SigmaCnn, "redcnn": RedCnn}


def build_network(model: str, **options: Any) -> nn.Module:
    network: nn.Module = _CLASSES[model](**options).to(memory_format=torch.channels_last)
    return network


def network_input(model: str, stacks: Floats, sigmas: Sequence[float]) -> Floats:
    """Return what the model reads of [n, 3, y, x] HU: a slice, then two neighbours."""
    if model == "scnn":
        return np.array([[hu, blur(hu, sigma)] for hu, sigma in zip(stacks[:, 0], sigmas, strict=True)])
    return stacks if model == "fast" else stacks[:, :1]


def apply_network(network: nn.Module, inputs: Tensor, sigmas: Tensor) -> Tensor:
    """Return [n, y, x]. Only `scnn` reads the sigmas."""
    output: Tensor = network(inputs, sigmas) if isinstance(network, SigmaCnn) else network(inputs)
    return output[:, 0]
