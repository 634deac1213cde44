"""Running the network for thin slices along a scan, with flat memory."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from taskdenoise.core.arrays import Floats
from taskdenoise.ct.networks import FastNetworks
from taskdenoise.ct.thin_network import Voxel
from taskdenoise.runtime.precision import fastest_precision
from taskdenoise.runtime.streaming import streamed
from taskdenoise.runtime.tensors import to_tensor

_MULTIPLE = 8
_GPU_SLAB = 8  # a GPU spends its time on starting operations, and a CPU is fastest while a slice fits its cache


def noise_along(
    read: Callable[[int], Floats], count: int, voxel: Voxel, networks: FastNetworks, device: torch.device, wanted: range
) -> Iterator[Tensor]:
    """Yield the noise found in each wanted slice. `read` gives any of the `count` slices, as [n, y, x] HU."""
    assert networks.thin
    shape: list[int] = []

    def padded(index: int) -> Tensor:
        hu = read(index)
        shape[:] = hu.shape[1:]
        if any(n % _MULTIPLE for n in shape):
            hu = np.pad(hu, [(0, 0), *((0, -n % _MULTIPLE) for n in shape)], mode="symmetric")
        return to_tensor(hu).to(device)[:, None]

    stages = networks.thin.stages(torch.tensor([voxel.encoded()], device=device), fastest_precision(device))
    for noise in streamed(stages, padded, wanted, count, 1 if device.type == "cpu" else _GPU_SLAB):
        yield noise[:, 0, : shape[0], : shape[1]]
