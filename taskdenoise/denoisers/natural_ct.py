"""The natural look for CT, whose noise has the spectrum of the scanner's kernel."""

from functools import lru_cache

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.denoisers.natural import (
    FREQUENCIES,
    RingSpectrum,
    falling_envelope,
    noise_passed,
    put_back_gain,
    variance_shares,
)
from taskdenoise.runtime.tensors import to_tensor

_MEAN_FREQUENCIES, _NOISE_LEFT = (0.16, 0.22, 0.335), (0.54, 0.43, 0.345)
"""Noise of a higher mean frequency, in cycles a pixel, hides less of a lesion, so more of it can go."""
_EMPHASIS = 0.7 + 1 / (1 + (FREQUENCIES / 0.21) ** 4)
"""Level where lesions lie. A slope there would favour their coarsest detail, which texture and streaks hide best."""
_NOT_SHADING = (1 - np.exp(-((FREQUENCIES / 0.035) ** 2))).astype(np.float32)
"""The broadest detail stays whole: it holds hardly any noise, and is what a wide lesion is judged against."""
_CLEAR_DETAIL, _CLUTTER, _CLEAR_EDGE = 0.5, 0.3, 3.0
"""Each is a local RMS of the smooth result's detail, over that of the noise."""
_CLUTTERED_SHARE, _NOISE_LEFT_IN_CLUTTER = (0.15, 0.35), 0.555
_USUAL_CELL = 4
_LESION_BAND = (0.27, 0.39)
"""Even a speck has nearly all its energy below the first frequency."""
_GAIN_IN_TEXTURE = 0.93
"""Coarse texture hides lesions and keeps its contrast, so they must keep theirs. Only finer noise can go."""
_PLAIN_COARSENESS = (0.102, 0.089, 0.08)
"""The coarseness of back-projected noise of each mean frequency."""
_TEXTURED = (1.12, 1.45)
"""Over that, texture begins to count, and counts in full."""
_STRONG_NOISE_HU = (6.3, 8.6)
"""In a cell's mean. Tissue's texture is a few HU at any dose, so in strong noise it counts only as clutter."""
_FINE_NOISE, _TEXTURE_IN_FINE_NOISE = (0.31, 0.37), 0.6
"""Mean frequencies. Noise this fine has little power among those of a lesion, which then needs less sparing."""
_COARSE_EDGE, _LEAST_EVEN_SHARE = 0.45, 0.08


def natural_ct(given: Tensor, smooth: Tensor, cell: int = 4) -> Tensor:
    """Take [n, y, x] slices without padding, and their smooth result. `cell` is about the noise's grain, in pixels."""
    given, smooth = (images.to(look_device(images.device)) for images in (given, smooth))
    values, surroundings = faint_part(given, smooth, cell)
    spectrum = RingSpectrum(values, tuple(given.shape[1:]))
    gain, shares = gain_and_shares(spectrum.power(), surroundings, cell)
    textured = np.maximum(gain, in_lesion_band(np.full_like(gain, _GAIN_IN_TEXTURE), cell))
    if_even, if_textured = (spectrum.filtered((1 - each) * _NOT_SHADING) for each in (gain, textured))
    return without(given, if_even, if_textured, shares, cell)


def look_device(device: torch.device) -> torch.device:
    """Apple's GPU has no Fourier transform in torch 2.2."""
    return device if device.type == "cuda" else torch.device("cpu")


def faint_part(given: Tensor, smooth: Tensor, cell: int) -> tuple[Tensor, Tensor]:
    """Return the `RingSpectrum.values` of the noise and faint detail, and the surroundings in cells twice as large.

    Those are [n, 3, y, x]: the coarseness, the noise in a cell's mean, and the clutter.
    """
    residual, cells = given - smooth, _pooled(smooth, cell)
    detail = _spread(-_soften(cells, 3), cell, given.shape).add_(smooth)
    noise = _soften(_pooled(residual.square(), cell), 7, 7).clip_(min=1e-12)
    structure = (_soften(_pooled(detail.square(), cell), 3) / noise).clip_(max=1e6)
    surroundings = *_coarseness_and_noise(cells, _pooled(residual, cell)), _clutter(structure[:, ::2, ::2])
    # The network's faint detail is as often a blotch of noise as a lesion, so it takes the linear path too.
    faint = residual.addcmul_(detail, _spread(_below(structure, _CLEAR_DETAIL), cell, given.shape))
    return RingSpectrum(faint).values, torch.stack(surroundings, 1)


def gain_and_shares(seen: Array, surroundings: Tensor, cell: int) -> tuple[Floats, Tensor]:
    """Take the faint part's power in each ring. Return its gain in even tissue, and the shares that `without` takes."""
    # A residual lacks some low frequencies, but no noise falls towards zero faster than back-projection's ramp.
    power = FREQUENCIES * falling_envelope(ndimage.gaussian_filter1d(seen, 1.0) / FREQUENCIES)
    variance = variance_shares(power)
    frequency = variance @ FREQUENCIES[:, None]
    gain = put_back_gain(power, _EMPHASIS, np.interp(frequency, _MEAN_FREQUENCIES, _NOISE_LEFT))

    def by_slice(values: Array) -> Tensor:
        return to_tensor(values[..., None].astype(np.float32)).to(surroundings.device)

    (coarseness, noise, clutter), usual = surroundings.unbind(1), frequency * cell / _USUAL_CELL
    texture = _rising(coarseness / by_slice(np.interp(usual, _MEAN_FREQUENCIES, _PLAIN_COARSENESS)), *_TEXTURED)
    drowned = texture * _rising(noise, *_STRONG_NOISE_HU)
    texture, clutter = texture - drowned, torch.maximum(clutter, drowned)
    texture *= by_slice(np.interp(usual, _FINE_NOISE, (1, _TEXTURE_IN_FINE_NOISE)))
    # A lesion must stand out from small vessels too, and they keep all their contrast.
    spared = clutter * by_slice((1 - (1 - _NOISE_LEFT_IN_CLUTTER) / (1 - noise_passed(variance, gain))).clip(min=0))
    return gain, torch.stack([(1 - texture) * (1 - spared), texture])


def in_lesion_band(by_ring: Floats, cell: int) -> Floats:
    """Fade the values out at frequencies finer than any lesion's."""
    return by_ring * np.interp(FREQUENCIES * cell / _USUAL_CELL, _LESION_BAND, (1, 0)).astype(np.float32)


def without(given: Tensor, if_even: Tensor, if_textured: Tensor, shares: Tensor, cell: int) -> Tensor:
    """Take away a share of each [n, y, x]. `shares` holds both, in cells of twice the size."""
    even, textured = (_spread(-each, 2 * cell, given.shape) for each in shares)
    return torch.addcmul(given, if_even, even).addcmul_(if_textured, textured)


def _clutter(structure: Tensor) -> Tensor:
    """Return how far each place's surroundings, strong edges aside, are full of fine structure: from 0 to 1."""
    inside = _below(F.max_pool2d(structure, 3, 1, 1), _CLEAR_EDGE)
    full, known = _soften(torch.stack([inside * (1 - _below(structure, _CLUTTER)), inside]), 7, 7)
    return _rising(full / (known + 0.05), *_CLUTTERED_SHARE)


def _coarseness_and_noise(smooth: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
    """Take cells. Coarseness is the RMS of detail some 12 cells long over that of detail some 3 long, edges aside.

    Anatomy, streaks and coarse noise all raise it, since they hide a lesion alike. So does a lack of even tissue.
    """
    given = smooth + residual
    fine = _pooled((given - _soften(given, 3)).square_(), 2)
    broad = _soften(_pooled(given, 2), 3)
    coarse = (broad - _soften(broad, 5)).square_()
    noise = _soften(_pooled(residual.square(), 2), 5, 5).clip_(min=1e-12)
    even = _below((_soften(coarse, 3) / noise).clip_(max=1e6), _COARSE_EDGE)
    coarse, fine, share = _soften(torch.stack([even * coarse, even * fine, even]), 9, 9)
    coarseness = (coarse / fine.clip_(min=1e-12)).sqrt_() + 1 - _rising(share, 0, _LEAST_EVEN_SHARE)
    return coarseness, noise.sqrt_()


def _rising(values: Tensor, least: float, most: float) -> Tensor:
    return ((values - least) / (most - least)).clip_(0, 1)


def _below(power_ratio: Tensor, level: float) -> Tensor:
    """A soft step, from 1 to 0 where the ratio's root passes `level`."""
    return (power_ratio / level**2).square_().add_(1).reciprocal_()


def _pooled(images: Tensor, cell: int) -> Tensor:
    height, width = images.shape[1:]
    if height % cell or width % cell:
        images = F.pad(images, (0, -width % cell, 0, -height % cell), mode="replicate")
    rows = images.unflatten(1, (-1, cell)).sum(2)
    return rows.unflatten(2, (-1, cell)) @ rows.new_full((cell,), 1 / cell**2)


def _soften(cells: Tensor, *sizes: int) -> Tensor:
    """Box filters of these sizes along the last two axes. On so few cells, matrices are much the fastest way."""
    down, across = (_boxes(length, sizes, cells.device) for length in cells.shape[-2:])
    return down @ cells @ across.mT


@lru_cache(maxsize=32)
def _boxes(length: int, sizes: tuple[int, ...], device: torch.device) -> Tensor:
    matrix = np.eye(length)
    for size in sizes:
        matrix = ndimage.correlate1d(matrix, np.full(size, 1 / size), 0, mode="nearest")
    return to_tensor(matrix.astype(np.float32)).to(device)


def _spread(cells: Tensor, cell: int, shape: torch.Size) -> Tensor:
    """Interpolate linearly. Along the columns, that is quicker by hand."""
    rimmed = torch.cat([cells[:, :1], cells, cells[:, -1:]], 1)
    rows: Tensor = F.interpolate(rimmed, scale_factor=cell, mode="linear")[:, :, None]
    steps = (torch.arange(cell, device=cells.device)[:, None] + 0.5) / cell
    spread = torch.addcmul(rows[:, :-1], rows[:, 1:] - rows[:, :-1], steps).flatten(1, 2)
    return spread[:, cell // 2 :][:, : shape[1], : shape[2]]
