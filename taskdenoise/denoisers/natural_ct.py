"""The natural look for CT, whose noise has the spectrum of the scanner's kernel."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional as F

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.denoisers.natural import (
    FREQUENCIES,
    RingSpectrum,
    falling_envelope,
    put_back_gain,
    variance_shares,
)
from taskdenoise.runtime.tensors import to_array, to_tensor

_MEAN_FREQUENCIES, _NOISE_LEFT = (0.16, 0.22, 0.335), (0.54, 0.43, 0.35)
"""Noise of a higher mean frequency, in cycles a pixel, hides less of a lesion, so more of it can go."""
_EMPHASIS = np.hypot(FREQUENCIES, 0.1) ** -0.4
_NOT_SHADING = (1 - np.exp(-((FREQUENCIES / 0.035) ** 2))).astype(np.float32)
"""The broadest detail stays whole: it holds hardly any noise, and is what a wide lesion is judged against."""
_CLEAR_DETAIL, _CLUTTER, _EDGE = 0.5, 0.3, 3.0
"""Each is a local RMS of the smooth result's detail, over that of the noise."""
_CLUTTERED_SHARE, _NOISE_LEFT_IN_CLUTTER = (0.15, 0.35), 0.57


class FaintPart(NamedTuple):
    """A slice's noise and faint detail, the gain of each ring, and how much of what that takes out may go."""

    spectrum: RingSpectrum
    gain: Floats
    share: torch.Tensor


def natural_ct(given: Floats, smooth: Floats, cell: int = 4) -> Floats:
    """Take a [y, x] slice without padding, and its smooth result. `cell` is about the noise's grain, in pixels."""
    spectrum, gain, share = faint_part(given, smooth, cell)
    return np.asarray(given - to_array(spectrum.filtered((1 - gain) * _NOT_SHADING).mul_(share)))


def faint_part(given: Floats, smooth: Floats, cell: int) -> FaintPart:
    residual, smoothed = to_tensor(given - smooth), to_tensor(smooth)
    detail = smoothed - _spread(_soften(_pooled(smoothed, cell), 3, 1), cell, given.shape)
    noise = _soften(_pooled(residual.square(), cell), 7, 2).clip(min=1e-12)
    structure = _soften(_pooled(detail.square(), cell), 3, 1) / noise
    # The network's faint detail is as often a blotch of noise as a lesion, so it takes the linear path too.
    spectrum = RingSpectrum(residual.addcmul_(detail, _spread(1 - _above(structure, _CLEAR_DETAIL), cell, given.shape)))
    gain, noise_left = ct_gain(spectrum.power())
    # Among small vessels a lesion must stand out from them too, and they keep all their contrast.
    spared = np.float32((_NOISE_LEFT_IN_CLUTTER - noise_left) / (1 - noise_left)) * _clutter(structure[::2, ::2])
    return FaintPart(spectrum, gain, _spread(1 - spared, 2 * cell, given.shape))


def ct_gain(power: Array) -> tuple[Floats, float]:
    """Take the noise's power in each ring. Return the gain of faint detail, and the share of noise that it leaves."""
    # A residual lacks some low frequencies, but no noise falls towards zero faster than back-projection's ramp.
    power = FREQUENCIES * falling_envelope(ndimage.gaussian_filter1d(power, 1.0) / FREQUENCIES)
    noise_left = float(np.interp(variance_shares(power) @ FREQUENCIES, _MEAN_FREQUENCIES, _NOISE_LEFT))
    return put_back_gain(power, _EMPHASIS, noise_left), noise_left


def _clutter(structure: Floats) -> Floats:
    """Return how far each place's surroundings, strong edges aside, are full of fine structure: from 0 to 1."""
    inside = 1 - _above(ndimage.maximum_filter(structure, 3), _EDGE)
    share = _soften(inside * _above(structure, _CLUTTER), 7, 2) / (_soften(inside, 7, 2) + np.float32(0.05))
    least, most = _CLUTTERED_SHARE
    return np.asarray(np.clip((share - least) / (most - least), 0, 1), np.float32)


def _above(power_ratio: Floats, level: float) -> Floats:
    """A soft step, from 0 to 1 where the ratio's root passes `level`."""
    return np.asarray(1 - 1 / (1 + np.minimum(power_ratio, 1e6) ** 2 / np.float32(level**4)))


def _pooled(image: torch.Tensor, cell: int) -> Floats:
    height, width = image.shape
    if height % cell or width % cell:
        image = F.pad(image[None], (0, -width % cell, 0, -height % cell), mode="replicate")[0]
    rows = to_array(image.unflatten(0, (-1, cell)).sum(1))
    return np.asarray(sum(rows[:, k::cell] for k in range(cell)) / np.float32(cell**2))


def _soften(cells: Floats, size: int, passes: int) -> Floats:
    for _ in range(passes):
        cells = ndimage.uniform_filter(cells, size)
    return cells


def _spread(cells: Floats, cell: int, shape: tuple[int, ...]) -> torch.Tensor:
    """Interpolate linearly. Along the columns, that is quicker by hand."""
    padded = to_tensor(np.concatenate([cells[:1], cells, cells[-1:]]))
    rows: torch.Tensor = F.interpolate(padded[None], scale_factor=cell, mode="linear")[0, :, None]
    spread = torch.addcmul(rows[:-1], rows[1:] - rows[:-1], (torch.arange(cell)[:, None] + 0.5) / cell).flatten(0, 1)
    return spread[cell // 2 :][: shape[0], : shape[1]]
