"""Slices whose pixels are much finer than the noise, as in a small field of view or an enlarged scan."""

from collections.abc import Callable

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.resampling import resize

_COARSEST_PIXEL_MM = 0.4  # with larger pixels, what looks like coarse noise is anatomy
_LEAST_RATIO = 1.8
_RUN = 16


def is_oversampled(hu: Array, pixel_mm: float) -> bool:
    """Take a [y, x] slice. The network takes such noise for anatomy, unless it sees the slice at half the size."""
    return pixel_mm < _COARSEST_PIXEL_MM and all(_coarse_over_fine(lines[4::8]) > _LEAST_RATIO for lines in (hu, hu.T))


def at_half_size(denoise: Callable[[Array], Array], stacks: Array) -> Array:
    """Take [n, channel, y, x], and remove from the first channel what `denoise` finds at half the size."""
    halved = half_sized(stacks)
    return np.asarray(stacks[:, 0] + full_sized(denoise(halved) - halved[:, 0], stacks.shape[2:]))


def half_sized(images: Array) -> Array:
    """Halve the last two axes, by a cubic, since cutting the spectrum would ring far from any sharp edge."""
    halved = np.pad(images, [(0, 0)] * (images.ndim - 2) + [(1, 1 + n % 2) for n in images.shape[-2:]], mode="edge")
    for _ in range(2):
        near, far = halved[..., 1:-2:2, :] + halved[..., 2:-1:2, :], halved[..., :-3:2, :] + halved[..., 3::2, :]
        halved = ((9 * near - far) / 16).swapaxes(-2, -1)
    return halved


def full_sized(halved: Array, shape: tuple[int, ...]) -> Array:
    return resize(halved, (2 * halved.shape[-2], 2 * halved.shape[-1]))[..., : shape[0], : shape[1]]


def _coarse_over_fine(lines: Array) -> float:
    """Compare curvature over 4 pixels and over 2, in the quieter half of the body. White noise gives 1."""
    length = max(0, lines.shape[1] - 8) // _RUN * _RUN

    def runs(shift: int) -> Array:
        return lines[:, 4 + shift : 4 + shift + length].reshape(-1, _RUN)

    fine, coarse = (np.square(2 * runs(0) - runs(-step) - runs(step)).mean(1) for step in (2, 4))
    total = np.where((runs(0).min(1) > -990) & (fine > 0), fine + coarse, np.inf)
    quiet = np.argsort(total)[: np.count_nonzero(np.isfinite(total)) // 2]
    return float(np.sqrt(coarse[quiet].sum() / fine[quiet].sum())) if len(quiet) >= 16 else 0.0
