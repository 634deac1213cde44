"""The one crossing between NumPy and torch.

It goes by DLPack because torch 2.2, the last for Intel Macs, cannot otherwise exchange arrays with NumPy 2.
"""

from collections.abc import Mapping

import numpy as np
from torch import Tensor, nn
from torch.utils.dlpack import from_dlpack

from taskdenoise.core.arrays import Array


def to_tensor(array: Array) -> Tensor:
    """Return a CPU tensor that shares the array's memory where it can."""
    return from_dlpack(np.require(array, requirements=["C", "W"]))


def to_array(tensor: Tensor) -> Array:
    """Return an array to read from; NumPy may mark it read-only."""
    return np.from_dlpack(tensor.detach().cpu().contiguous())


def state_arrays(network: nn.Module) -> dict[str, Array]:
    return {name: to_array(value) for name, value in network.state_dict().items()}


def load_state(network: nn.Module, arrays: Mapping[str, Array]) -> None:
    """Take the network's own entries, and ignore the optimiser's that a checkpoint also holds."""
    network.load_state_dict({name: to_tensor(arrays[name]) for name in network.state_dict()})
