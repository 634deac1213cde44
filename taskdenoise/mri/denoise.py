"""Denoising MR images and coil data, slice by slice."""

import numpy as np
import torch
from torch import Tensor

from taskdenoise.core.arrays import Array
from taskdenoise.core.blur import blur
from taskdenoise.core.planes import nearest_slices
from taskdenoise.core.resampling import resize
from taskdenoise.mri.dynamic_range import within_range
from taskdenoise.mri.filtering import Filtering
from taskdenoise.mri.network import SnacNetwork, network_inputs
from taskdenoise.mri.noise import without_spikes
from taskdenoise.mri.patches import masked
from taskdenoise.mri.phase import without_phase_ramp
from taskdenoise.mri.rician import stabilise, with_faint_signal
from taskdenoise.mri.scan import MriScan
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.tiles import tiled

_REACH = 128
_CLEARLY_NEGATIVE = -3.0  # in standard deviations; inversion recovery can give such values, and they stay


def denoise_stacks(runner: Runner, stacks: Array, missing_noise: Array | float = 0.0) -> Array:
    """Take [n, 1 or 3, y, x] in units of white noise (a slice, then any neighbours) and return [n, y, x].

    Complex values give complex ones. Real values must be stabilised, neighbours and all.
    The network takes noise with gaps in its spectrum for signal, so it is shown `missing_noise` as well.
    """

    def apply(piece: Array) -> Array:
        return runner(_run, *network_inputs(piece))

    def in_two_views(shown: Array) -> Array:
        # Turned, and shifted against its stride, the network makes other errors, which averaging reduces.
        # The missing noise has opposite signs in the two views, so what is left of it cancels.
        moved = np.pad(shown - missing_noise, ((0, 0), (0, 0), (3, 0), (3, 0)), mode="symmetric").swapaxes(2, 3)
        straight, turned = (tiled(apply, view, reach=_REACH, multiple=8) for view in (shown + missing_noise, moved))
        return np.asarray(straight + turned.swapaxes(1, 2)[:, 3:, 3:]) / 2

    result = within_range(in_two_views, stacks)
    return result if np.iscomplexobj(stacks) else with_faint_signal(result, stacks[:, 0])


def denoise_slice(runner: Runner, scan: MriScan, index: int, unit: float) -> Array:
    """Return one slice in the kind and scale of `scan.shown`. `unit` is from `scan.unit`."""
    own = scan[index]
    if not unit or not own.image.any():
        return scan.shown(index)
    wanted = nearest_slices(index, scan.shape[0], scan.noise.neighbour_step)
    others = [scan[k].image for k in wanted[1:] if k != index]
    given = np.stack([own.image, *others]) / np.float32(unit)
    stack, filtering = without_spikes(given, margin=20, most=1e6), scan.noise.filtering
    spikes = given[0] - stack[0]
    if not scan.has_phase:
        stack = stabilise(np.maximum(stack, 0), scan.noise.floor)
    acquired = filtering.undo(stack)
    result = _complex(runner, acquired, filtering) if scan.has_phase else denoise_stacks(runner, acquired[None])[0]
    result = resize(filtering.apply(result), scan.shape[1:])
    if filtering.acquired != scan.shape[1:]:
        result += _edges_only(stack[0] - resize(resize(stack[0], filtering.acquired), scan.shape[1:]), result)
    if not scan.has_phase:
        result = np.where(given[0] < _CLEARLY_NEGATIVE, given[0] - spikes, np.maximum(result, 0))
    return np.where(masked(own.image), scan.shown(index), (result + spikes) * (own.shading * np.float32(unit)))


def _complex(runner: Runner, stack: Array, filtering: Filtering) -> Array:
    centred, ramp = without_phase_ramp(stack[0])
    missing: Array | float = 0.0
    if filtering.power is not None:  # turned with the image, so that its global phase cannot matter
        missing = filtering.missing_noise(len(stack)) * np.complex64(np.exp(1j * np.angle(centred.sum())))
        missing[0] *= ramp.conj()
    return np.asarray(denoise_stacks(runner, np.array([[centred, *stack[1:]]]), missing)[0] * ramp)


def _run(network: SnacNetwork, image: Tensor, neighbours: Tensor | None = None) -> Tensor:
    if image.shape[1] == 1:
        return network.denoise_magnitude(image, neighbours)[:, 0]
    return torch.complex(*network(image, neighbours, torch.ones_like(image[:, :1]))[0].unbind(1))


def _edges_only(beyond_band: Array, signal: Array) -> Array:
    """Outside the acquired band lie sharp edges, and a little noise: in the dark, that of the magnitude itself."""
    energy = blur(np.abs(beyond_band) ** 2, 2.0).clip(min=1e-12)
    noise = np.minimum(3 * np.quantile(energy[::3, ::3], 0.75), 0.03 + 2 / (4 + np.abs(signal) ** 2))
    return np.asarray(beyond_band * np.maximum(0, 1 - noise / energy))
