"""Denoising one slice with its two neighbours. Values are in units of white noise."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from taskdenoise.core.arrays import Array
from taskdenoise.core.blur import blur
from taskdenoise.mri.dynamic_range import within_range
from taskdenoise.mri.network import PlainCdlNet, SnacNetwork, network_inputs
from taskdenoise.mri.phase import direction_of, phase_ramps
from taskdenoise.mri.rician import with_faint_signal
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.tiles import tiled

_REACH = 128
_LIFT = 10.0  # so far from zero, signed values are not taken for a floor


def denoised_slice(
    runner: Runner,
    stacks: Array,
    *,
    has_floor: bool,
    twice: bool,
    missing: Array | float = 0.0,
    run: Callable[..., Tensor] | None = None,
) -> Array:
    """Take [n, 1 or 3, y, x] (a slice, then any neighbours) and return [n, y, x]. Magnitudes must be stabilised.

    Turned, and shifted against its stride, the network makes other errors, which looking `twice` reduces.
    It takes noise with gaps in its spectrum for signal, so it is shown `missing` as well, with a sign for each view.
    """
    views = (False, True) if twice else (False,)

    def apply(piece: Array) -> Array:
        return runner(run or _run, *network_inputs(piece))

    def view(shown: Array, is_turned: bool) -> Array:
        if not is_turned:
            return tiled(apply, shown + missing, reach=_REACH, multiple=8)
        moved = np.pad(shown - missing, ((0, 0), (0, 0), (3, 0), (3, 0)), mode="symmetric").swapaxes(2, 3)
        return tiled(apply, moved, reach=_REACH, multiple=8).swapaxes(1, 2)[:, 3:, 3:]

    def in_views(shown: Array) -> Array:
        return np.asarray(sum(view(shown, is_turned) for is_turned in views) / len(views))

    if np.iscomplexobj(stacks):
        ramps = phase_ramps(stacks[:, 0])
        stacks = stacks * ramps.conj()[:, None]
        if np.ndim(missing):  # turned with the image, so that its global phase cannot matter
            missing = missing * (ramps.conj() * np.exp(1j * np.angle(stacks[:, 0].sum((1, 2), keepdims=True))))[:, None]
        return np.asarray(within_range(in_views, stacks) * ramps)
    if has_floor:
        return with_faint_signal(within_range(in_views, stacks), stacks[:, 0])
    lift = _LIFT - blur(stacks[:, 0], 1.5).min((1, 2), keepdims=True)
    return np.asarray(within_range(in_views, stacks + lift[:, None]) - lift)


def along_phase(runner: Runner, images: Array, missing: Array | float = 0.0) -> tuple[Array, Array]:
    """Return the part of complex [n, y, x] images that lies along their signal's phase, and that direction."""
    rough = denoised_slice(runner, images[:, None], has_floor=False, twice=False, missing=missing, run=_first_stage)
    direction = direction_of(rough)
    return (images * direction.conj()).real, direction


def _first_stage(network: SnacNetwork, image: Tensor) -> Tensor:
    return torch.complex(*network.first_stage(image, torch.ones_like(image[:, :1])).unbind(1))


def _run(network: SnacNetwork | PlainCdlNet, image: Tensor, neighbours: Tensor | None = None) -> Tensor:
    if image.shape[1] == 1:
        return network.denoise_magnitude(image, neighbours)[:, 0]
    return torch.complex(*network(image, neighbours, torch.ones_like(image[:, :1]))[0].unbind(1))
