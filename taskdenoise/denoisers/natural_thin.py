"""The natural look along z. A broad lesion spans several thin slices, and their noise differs.

So the faint detail that a slice gets back is shared with its neighbours: widely where it is coarse, and not at all
where it is fine, since a small lesion lies in one slice.
"""

from collections.abc import Sequence
from copy import copy
from functools import lru_cache

import numpy as np
import torch
from scipy import ndimage

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.ct.thin_network import Voxel
from taskdenoise.denoisers.natural import FREQUENCIES, on_grid, variance_shares
from taskdenoise.denoisers.natural_ct import FaintPart
from taskdenoise.runtime.tensors import to_array

_REACH_MM, _MOST_SLICES = 3.0, 6
_WIDEST_MM = 2.5
"""The standard deviation along z for the coarsest detail. It halves at the frequency below, in cycles a mm."""
_HALVING_FREQUENCY, _FALL = 0.13, 4.0
_SHARED = 0.57  # the rest stays in its slice, so that a lesion that lies in one slice does not lose
_BROADEST = np.exp(-((FREQUENCIES / 0.05) ** 2)).astype(np.float32)
"""This goes back whole. The network averages it over many slices, which would hide a wide lesion in one."""
_APART = 0.08  # of each neighbour's fine detail is taken away, so that the noise is not drawn out along z
_MOST_NOISE_LEFT, _MORE_NOISE = 0.46, 1.2  # the second is over what a lone slice would keep
_EVEN = 0.35  # at a half, the noise would keep the spectrum that it has in a lone slice


def shared_slices(step_mm: float) -> int:
    """How many slices each way the look reads."""
    return min(_MOST_SLICES, round(_REACH_MM / step_mm))


def natural_thin(given: Floats, parts: Sequence[FaintPart], voxel: Voxel) -> Floats:
    """Take a [y, x] slice without padding, and the faint parts of the slices within `shared_slices` of it."""
    reach = len(parts) // 2
    own, gain, share = parts[reach]
    weights = _weights(voxel, own.shape)
    shared = copy(own)
    shared.values = own.values * weights[0]
    for lag in range(1, reach + 1):
        shared.values.addcmul_(parts[reach - lag].spectrum.values + parts[reach + lag].spectrum.values, weights[lag])
    gain = _evened(gain, own.power(), shared.power())
    gain += (1 - gain) * _BROADEST
    removed = torch.fft.irfft2(own.values - shared.values.mul_(on_grid(gain, own.shape)), own.shape)
    return np.asarray(given - to_array(removed.mul_(share)))


def _evened(gain: Floats, before: Array, after: Array) -> Floats:
    """Spend the noise that sharing took out on contrast. Take the power in each ring, before and after sharing."""
    shares, left = variance_shares(before), ndimage.gaussian_filter1d(after / before, 1.0).clip(0.1, 1.5)
    wanted = min(_MOST_NOISE_LEFT, _MORE_NOISE * np.sqrt(shares @ gain**2))
    raised = gain * left**-_EVEN
    for _ in range(3):
        raised = np.minimum(raised * wanted / np.sqrt(shares @ (left * raised**2)), 1)
    return np.asarray(raised, np.float32)


@lru_cache(maxsize=2)
def _weights(voxel: Voxel, shape: tuple[int, ...]) -> list[torch.Tensor]:
    """Return the weight of each frequency in the slice itself, and in those one, two and more steps away."""
    widths_mm = _WIDEST_MM / (1 + (FREQUENCIES / voxel.pixel_mm / _HALVING_FREQUENCY) ** _FALL)
    lags_mm = np.arange(shared_slices(voxel.step_mm) + 1)[:, None] * voxel.step_mm
    weights = np.exp(-0.5 * np.minimum(lags_mm / widths_mm, 8) ** 2)
    weights *= _SHARED / (2 * weights.sum(0) - weights[0])
    weights[0] += 1 - _SHARED
    apart = _APART * (1 - widths_mm / _WIDEST_MM)
    weights[0] += 2 * apart
    weights[1] -= apart
    return [on_grid(row, shape).to(torch.complex64) for row in weights.astype(np.float32)]
