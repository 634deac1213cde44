"""Running the network for thin slices along a scan, with flat memory."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from taskdenoise.ct.thin_network import ThinNetwork, Voxel
from taskdenoise.runtime.precision import fastest_precision
from taskdenoise.runtime.streaming import State, slab_length, streamed

_MULTIPLE = 8


def noise_along(
    network: ThinNetwork, read: Callable[[int], Tensor], count: int, voxel: Voxel, device: torch.device, wanted: range
) -> Iterator[Tensor]:
    """Yield the noise found in each wanted slice. `read` gives any of the `count` slices, as [n, y, x] HU."""
    shape: list[int] = []

    def padded(index: int) -> State:
        hu = read(index)
        shape[:] = hu.shape[1:]
        return (_padded(_padded(hu[:, None], 2), 3),)

    stages = network.stages(torch.tensor([voxel.encoded()], device=device), fastest_precision(device))
    for (noise,) in streamed(stages, partial(map, padded), wanted, count, slab_length(device)):
        yield noise[:, 0, : shape[0], : shape[1]]


def _padded(images: Tensor, axis: int) -> Tensor:
    """Mirror the far side until the size can be halved three times."""
    while missing := -images.shape[axis] % _MULTIPLE:
        images = torch.cat([images, images.flip(axis).narrow(axis, 0, min(missing, images.shape[axis]))], axis)
    return images
