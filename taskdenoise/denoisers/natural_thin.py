"""The natural look along z. A broad lesion spans several thin slices, and their noise differs.

So the faint detail that a slice gets back is shared with its neighbours: widely where it is coarse, and not at all
where it is fine, since a small lesion lies in one slice.
"""

from functools import lru_cache, partial

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.ct.thin_network import Voxel
from taskdenoise.denoisers.natural import FREQUENCIES, RingSpectrum, images_of, noise_passed, on_grid, variance_shares
from taskdenoise.denoisers.natural_ct import faint_part, gain_and_shares, in_lesion_band, without
from taskdenoise.runtime.streaming import Stage, State

_REACH_MM, _MOST_SLICES = 3.0, 6
_WIDEST_MM = 4.0
"""The standard deviation along z for the coarsest detail. It halves at the frequency below, in cycles a mm."""
_HALVING_FREQUENCY, _FALL = 0.2, 4.0
_SHARED = 0.545  # the rest stays in its slice, so that a lesion that lies in one slice does not lose
_BROADEST = np.exp(-((FREQUENCIES / 0.05) ** 2)).astype(np.float32)
"""This goes back whole. The network averages it over many slices, which would hide a wide lesion in one."""
_APART = 0.14
"""So much of the next slices' fine detail is taken away, with the noise that they share. It keeps the grain short."""
_SPARED_IN_TEXTURE = 0.48
_MOST_NOISE_LEFT, _MORE_NOISE = 0.475, 1.2  # the second is over what a lone slice would keep


def shared_slices(step_mm: float) -> int:
    """How many slices each way the look reads."""
    return min(_MOST_SLICES, round(_REACH_MM / step_mm))


def natural_stages(voxel: Voxel, cell: int) -> list[Stage]:
    """They take [n, y, x] slices without padding and their smooth result, and put the natural look before both."""
    return [Stage(partial(_faint, cell), 0), Stage(partial(_natural, voxel, cell), shared_slices(voxel.step_mm))]


def _faint(cell: int, state: State) -> State:
    return *faint_part(state[0], state[1], cell), *state


def _natural(voxel: Voxel, cell: int, state: State, *near: Tensor) -> State:
    values, surroundings, given, *kept = state
    shape, reach = tuple(given.shape[1:]), len(near) // 2
    weights = _weights(voxel, shape, given.device)
    shared = RingSpectrum(values * weights[0], shape)
    for weight, before, after in zip(weights[1:], reversed(near[:reach]), near[reach:], strict=True):
        coarse = np.s_[..., : weight.shape[-1]]
        shared.values[coarse].addcmul_(before[coarse] + after[coarse], weight)
    power = RingSpectrum(values, shape).power()
    gain, shares = gain_and_shares(power, surroundings, cell)
    gain = _raised(gain, power, shared.power())
    gain += (1 - gain) * _BROADEST
    removed = RingSpectrum(shared.times(-gain).add_(values), shape)
    # Texture takes the result towards the slice's own input, since a lesion may lie in no other.
    spared = in_lesion_band(np.full_like(gain, _SPARED_IN_TEXTURE), cell)
    if_even, if_textured = images_of(removed.values, shape), removed.filtered(1 - spared)
    return without(given, if_even, if_textured, shares, cell), given, *kept


def _raised(gain: Floats, before: Array, after: Array) -> Floats:
    """Spend the noise that sharing took out on contrast. Take the power in each ring, before and after sharing."""
    shares, left = variance_shares(before), ndimage.gaussian_filter1d(after / before, 1.0).clip(0.1, 1.5)
    wanted = np.minimum(_MOST_NOISE_LEFT, _MORE_NOISE * noise_passed(shares, gain))
    raised: Array = gain
    for _ in range(3):
        raised = np.minimum(raised * wanted / noise_passed(shares * left, raised), 1)
    return np.asarray(raised, np.float32)


@lru_cache(maxsize=2)
def _weights(voxel: Voxel, shape: tuple[int, ...], device: torch.device) -> list[Tensor]:
    """Return the weight of each frequency in the slice itself, and in those one, two and more steps away."""
    widths_mm = _WIDEST_MM / (1 + (FREQUENCIES / voxel.pixel_mm / _HALVING_FREQUENCY) ** _FALL)
    lags_mm = np.arange(shared_slices(voxel.step_mm) + 1)[:, None] * voxel.step_mm
    weights = np.exp(-0.5 * np.minimum(lags_mm / widths_mm, 8) ** 2)
    weights *= _SHARED / (2 * weights.sum(0) - weights[0])
    weights[0] += 1 - _SHARED
    apart = _APART * (1 - widths_mm / _WIDEST_MM)
    weights[0] += 2 * apart
    weights[1] -= apart
    own, *others = on_grid(weights.astype(np.float32), shape, device)
    # Far slices give only coarse detail, so most columns of their spectra need no work.
    return [own, *(each[:, : int((each.abs() > 1e-4).any(0).sum())].contiguous() for each in others)]
