"""Running the network for thin slices along an MR scan, with flat memory. Values are in units of white noise."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from taskdenoise.core.arrays import Array
from taskdenoise.mri.dynamic_range import Compressed
from taskdenoise.mri.noise_model import NoiseModel
from taskdenoise.mri.rician import with_faint_signal
from taskdenoise.mri.slice_denoise import along_phase
from taskdenoise.mri.thin_network import MULTIPLE, ThinMriNetwork, facts_of
from taskdenoise.runtime.precision import fastest_precision
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.streaming import State, slab_length, streamed
from taskdenoise.runtime.tensors import to_tensor


def thin_results(
    runner: Runner,
    phase_finder: Runner,
    read: Callable[[int], Array],
    count: int,
    noise: NoiseModel,
    step: float,
    wanted: range,
) -> Iterator[Array]:
    """Yield the signal of each wanted slice. `read` gives any of `count` as [n, y, x], with magnitudes stabilised."""
    first = read(wanted[0])
    waiting: dict[int, tuple[Compressed, Array | float]] = {}
    is_complex, (height, width) = np.iscomplexobj(first), first.shape[1:]
    missing = noise.filtering.missing_noise((1, height, width)) if is_complex else 0.0
    acquired_step = step * float(np.prod(noise.filtering.band)) ** 0.5
    facts = facts_of(acquired_step, noise.slice_correlation, has_floor=bool(noise.floor), is_complex=is_complex)

    def shown(device: torch.device, index: int) -> State:
        images, direction = along_phase(phase_finder, read(index), missing) if is_complex else (read(index), 1.0)
        compressed = Compressed(images[:, None])
        if index in wanted:
            waiting[index] = compressed, direction
        padding = (0, 0), (0, 0), (0, -height % MULTIPLE), (0, -width % MULTIPLE)
        return (to_tensor(np.pad(compressed.shown, padding, "symmetric")).float().to(device),)

    def along(network: ThinMriNetwork, device: torch.device, indices: range) -> Iterator[Tensor]:
        stages = network.stages(torch.tensor([facts], device=device), fastest_precision(device))
        for (signal,) in streamed(stages, partial(map, partial(shown, device)), indices, count, slab_length(device)):
            yield signal[:, 0, :height, :width]

    for index, made in zip(wanted, runner.stream(along, wanted), strict=True):
        compressed, direction = waiting.pop(index)
        signal = compressed.changed_like(made)
        if is_complex:
            yield signal.clip(min=0) * direction
        else:
            yield with_faint_signal(signal, read(index)) if noise.floor else signal
