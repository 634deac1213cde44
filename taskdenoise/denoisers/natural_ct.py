"""The natural look for CT, whose noise has the spectrum of the scanner's kernel."""

import numpy as np
import torch
from scipy import ndimage, special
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

_MEAN_FREQUENCIES, _NOISE_LEFT = (0.16, 0.22, 0.335), (0.55, 0.44, 0.355)
"""Noise of a higher mean frequency, in cycles a pixel, hides less of a lesion, so more of it can go."""
_EMPHASIS = 0.7 + 1 / (1 + (FREQUENCIES / 0.21) ** 4)
"""Level where lesions lie. A slope there would favour their coarsest detail, which texture and streaks hide best."""
_LESIONS = np.square(special.j1(np.pi * np.array([[4], [8], [16]]) * FREQUENCIES) / FREQUENCIES) * FREQUENCIES
"""The energy in each ring of discs that are so many pixels wide."""
_LEAST_D_PRIME, _MOST_NOISE_LEFT = 0.96, 0.55
_COARSEST_SEEN, _SHARE_SEEN = np.s_[2:4], 0.45
"""The faint part lacks the first rings, and holds so much of the noise in these."""
_NOT_SHADING = (1 - np.exp(-((FREQUENCIES / 0.035) ** 2))).astype(np.float32)
"""The broadest detail stays whole: it holds hardly any noise, and is what a wide lesion is judged against."""
_CLEAR_DETAIL, _CLUTTER, _EDGE = 0.5, 0.3, 3.0
"""Each is a local RMS of the smooth result's detail, over that of the noise."""
_CLUTTERED_SHARE, _NOISE_LEFT_IN_CLUTTER = (0.15, 0.35), 0.57


def natural_ct(given: Tensor, smooth: Tensor, cell: int = 4) -> Tensor:
    """Take [n, y, x] slices without padding, and their smooth result. `cell` is about the noise's grain, in pixels."""
    given, smooth = (images.to(look_device(images.device)) for images in (given, smooth))
    values, clutter = faint_part(given, smooth, cell)
    spectrum = RingSpectrum(values, tuple(given.shape[1:]))
    gain, noise_left = ct_gain(spectrum.power())
    return without(given, spectrum.filtered((1 - gain) * _NOT_SHADING), clutter, noise_left, cell)


def look_device(device: torch.device) -> torch.device:
    """Apple's GPU has no Fourier transform in torch 2.2."""
    return device if device.type == "cuda" else torch.device("cpu")


def faint_part(given: Tensor, smooth: Tensor, cell: int) -> tuple[Tensor, Tensor]:
    """Return the `RingSpectrum.values` of the noise and faint detail, and the clutter in cells of twice the size."""
    residual = given - smooth
    detail = _spread(-_soften(_pooled(smooth, cell), 3), cell, given.shape).add_(smooth)
    noise = _soften(_pooled(residual.square(), cell), 7, 7).clip_(min=1e-12)
    structure = (_soften(_pooled(detail.square(), cell), 3) / noise).clip_(max=1e6)
    # The network's faint detail is as often a blotch of noise as a lesion, so it takes the linear path too.
    faint = residual.addcmul_(detail, _spread(_below(structure, _CLEAR_DETAIL), cell, given.shape))
    return RingSpectrum(faint).values, _clutter(structure[:, ::2, ::2])


def ct_gain(seen: Array) -> tuple[Floats, Array]:
    """Take the faint part's power in each ring. Return its gain, and the share of the noise that this leaves."""
    # A residual lacks some low frequencies, but no noise falls towards zero faster than back-projection's ramp.
    power = FREQUENCIES * falling_envelope(ndimage.gaussian_filter1d(seen, 1.0) / FREQUENCIES)
    shares = variance_shares(power)
    noise_left = np.interp(shares @ FREQUENCIES[:, None], _MEAN_FREQUENCIES, _NOISE_LEFT)
    gain = put_back_gain(power, _EMPHASIS, noise_left)
    # It may not fall at all, as after iterative reconstruction, so lesions must survive in that case too.
    power[:, : _COARSEST_SEEN.stop] = seen[:, _COARSEST_SEEN].mean(1, keepdims=True) / _SHARE_SEEN
    gain += (1 - gain) * _spared_for_lesions(gain, power, 1 - (1 - _MOST_NOISE_LEFT) / (1 - noise_left))
    return gain, noise_passed(shares, gain)


def _spared_for_lesions(gain: Floats, power: Array, most: Array | float) -> Array:
    """Return how much of what the gain removes must stay, for discs to keep their non-prewhitening d'."""
    trials = most * np.linspace(0, 1, 8)
    passed = np.square(1 - (1 - gain[:, None]) * _NOT_SHADING * (1 - trials[..., None]))

    def d_prime(passed: Array) -> Array:
        return np.asarray(passed @ _LESIONS.T / np.sqrt((passed**2 * power[:, None]) @ _LESIONS.T))

    worst = np.maximum.accumulate((d_prime(passed) / d_prime(np.ones_like(passed[:, :1]))).min(-1), -1)
    return np.array([[np.interp(_LEAST_D_PRIME, *each)] for each in zip(worst, trials, strict=True)])


def without(given: Tensor, removed: Tensor, clutter: Tensor, noise_left: Array, cell: int) -> Tensor:
    """Take less away among small vessels. A lesion must stand out from them too, and they keep all their contrast."""
    spared = (1 - (1 - _NOISE_LEFT_IN_CLUTTER) / (1 - noise_left)).clip(min=0).astype(np.float32)[..., None]
    share = _spread(clutter * to_tensor(spared).to(given.device) - 1, 2 * cell, given.shape)
    return torch.addcmul(given, removed, share)


def _clutter(structure: Tensor) -> Tensor:
    """Return how far each place's surroundings, strong edges aside, are full of fine structure: from 0 to 1."""
    inside = _below(F.max_pool2d(structure, 3, 1, 1), _EDGE)
    full, known = _soften(torch.stack([inside * (1 - _below(structure, _CLUTTER)), inside]), 7, 7)
    least, most = _CLUTTERED_SHARE
    return ((full / (known + 0.05) - least) / (most - least)).clip_(0, 1)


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
    """Box filters of these sizes. Summing whole rows is much the fastest way, so it turns the cells for the columns."""
    for _ in range(2):
        for size in sizes:
            cells = _with_rows_repeated(cells, size // 2).unfold(-2, size, 1).mean(-1)
        cells = cells.mT
    return cells


def _spread(cells: Tensor, cell: int, shape: torch.Size) -> Tensor:
    """Interpolate linearly. Along the columns, that is quicker by hand."""
    rows: Tensor = F.interpolate(_with_rows_repeated(cells, 1), scale_factor=cell, mode="linear")[:, :, None]
    steps = (torch.arange(cell, device=cells.device)[:, None] + 0.5) / cell
    spread = torch.addcmul(rows[:, :-1], rows[:, 1:] - rows[:, :-1], steps).flatten(1, 2)
    return spread[:, cell // 2 :][:, : shape[1], : shape[2]]


def _with_rows_repeated(cells: Tensor, rim: int) -> Tensor:
    return torch.cat([*[cells[..., :1, :]] * rim, cells, *[cells[..., -1:, :]] * rim], -2)
