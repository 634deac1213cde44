"""Denoising the frames of a series together. Arrays are in units of the noise."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array, Floats, Progress
from taskdenoise.core.progress import part_of
from taskdenoise.mri.noise_model import NoiseModel
from taskdenoise.mri.series_blocks import Block
from taskdenoise.mri.series_filter import block_for, filter_components, principal_axes
from taskdenoise.mri.series_noise import frame_mixing, magnitude_variance

type Network = Callable[[Floats, Progress | None], Floats]
"""Denoises signed [z, y, x] values that have the series' noise."""

_FEW_CHANNELS = 8
_NETWORK_COMPONENTS_IN_SLICES, _NETWORK_COMPONENTS_IN_VOLUMES = 8, 3
_NETWORK_WORK = 0.6
_MOST_VALUES = 1 << 25  # in a slab, of which the filter holds seven copies
_SLAB_MARGIN = 4
_PHASE_REACH = 2.0  # pixels
_NOISE_LEFT = 0.57
"""With a share g of the noise put back evenly, a linear filter leaves any lesion 2 sqrt(g) / (1 + g) of its d'."""
_HALF_PHASE_SNR = 2.0


def expected_frames(
    frames: Array,
    noise: NoiseModel,
    frame_correlation: float,
    spacing_mm: Sequence[float],
    network: Network,
    progress: Progress | None = None,
) -> Array:
    """Return what [frame, z, y, x] values would average to over many scans. A magnitude keeps its floor.

    The result takes the place of `frames`.
    """
    whitening, mixing = (frame_mixing(frame_correlation, len(frames), power) for power in (-0.5, 0.5))
    if not np.iscomplexobj(frames):
        return _denoise_channels(frames, whitening, mixing, noise, spacing_mm, network, progress)
    # A frame's phase may be its own, as in diffusion, and would hide what the frames share.
    phases = np.stack([smooth_phase(frame) for frame in frames])
    frames *= phases.conj()
    whitening, mixing = (np.kron(np.eye(2, dtype=np.float32), each) for each in (whitening, mixing))
    parts = np.concatenate([frames.real, frames.imag])
    _denoise_channels(parts, whitening, mixing, noise, spacing_mm, network, progress)
    frames.real, frames.imag = np.split(parts, 2)
    frames *= phases
    return frames


def _denoise_channels(
    channels: Floats,
    whitening: Floats,
    mixing: Floats,
    noise: NoiseModel,
    spacing_mm: Sequence[float],
    network: Network,
    progress: Progress | None,
) -> Floats:
    """Overwrite real [channel, z, y, x] values, a slab at a time."""
    axes = principal_axes(channels, whitening)
    apart, together = whitening @ axes, mixing @ axes
    depth, margin = channels.shape[1], _SLAB_MARGIN
    block = block_for(depth, spacing_mm, noise.spectrum)
    # The first components are sharp images, where the network errs in other places than the blocks do.
    first = np.tensordot(apart[:, : _network_components(len(channels), block)], channels, (0, 0))
    begun = _NETWORK_WORK * bool(len(first))
    for k, component in enumerate(first):
        first[k] = network(component, part_of(progress, begun * k / len(first), begun * (k + 1) / len(first)))
    slabs = max(1, min(-(-channels.size // _MOST_VALUES), depth // (2 * margin)))
    before = channels[:, :0].copy()
    for start, stop in pairwise(depth * k // slabs for k in range(slabs + 1)):
        given = np.concatenate([before, channels[:, start : stop + margin]], 1)
        inner = slice(before.shape[1], before.shape[1] + stop - start)
        before = channels[:, start:stop][:, -margin:].copy()
        components = np.tensordot(given, apart, (0, 0))
        del given
        share = part_of(part_of(progress, begun, 1), start / depth, stop / depth)
        made = filter_components(components, axes, noise, block, share)[inner]
        made[..., : len(first)] = (made[..., : len(first)] + np.moveaxis(first[:, start:stop], 0, -1)) / 2
        channels[:, start:stop] = np.tensordot(together, made, (1, 3))
    return channels


def _network_components(channels: int, block: Block) -> int:
    """Many frames of thin slices leave the network nothing to add."""
    if block[0] == 1:
        return _NETWORK_COMPONENTS_IN_SLICES
    return _NETWORK_COMPONENTS_IN_VOLUMES * (channels <= _FEW_CHANNELS)


def both_looks(given: Array, expected: Array, floor: float) -> tuple[Array, Array]:
    """Return the smooth and the natural look of some voxels. `floor` is that of a `NoiseModel`.

    What goes back is each frame's own residual, so it holds nothing of the other frames' changes, and has no mean.
    """
    residual = given - expected
    if np.iscomplexobj(given):
        # Noise across the phase only lifts a dark magnitude. In bright tissue it may hold a change of phase.
        power = np.abs(expected) ** 2
        along = expected * ((residual * expected.conj()).real / power.clip(min=1e-12))
        across = (residual - along) * (power / (power + _HALF_PHASE_SNR**2))
        return expected, expected + _NOISE_LEFT * (along + across)
    if not floor:
        return expected, expected + _NOISE_LEFT * residual
    # A magnitude's mean square is that of its signal, plus twice that of the noise behind its floor.
    mean = expected.clip(min=0)
    smooth = np.sqrt((mean**2 + magnitude_variance(mean, floor) - 2 * floor**2).clip(min=0))
    return smooth, (smooth + _NOISE_LEFT * residual).clip(min=0)


def smooth_phase(frame: Array) -> Array:
    """Return the [z, y, x] phase of a blurred frame. It blurs in the plane where the phase is most even."""
    frame = frame / (np.abs(frame).max() or 1)
    pairs = (np.moveaxis(frame, axis, 0) for axis in range(3))
    steps = np.array([np.vdot(each[:-1], each[1:]) for each in pairs])
    ramp = np.ones((), np.complex64)
    for length, step in zip(frame.shape, steps, strict=True):
        ramp = ramp[..., None] * np.exp(1j * np.angle(step) * np.arange(length)).astype(np.complex64)
    reach = np.where(np.arange(3) == np.abs(steps).argmin(), 0, _PHASE_REACH)
    blurred = ndimage.gaussian_filter(frame * ramp.conj(), reach, truncate=3)
    size = np.abs(blurred)
    return np.asarray(np.divide(blurred, size, out=np.ones_like(blurred), where=size > 1e-12) * ramp)
