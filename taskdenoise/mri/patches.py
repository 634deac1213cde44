"""The small squares of a scan that noise is read from."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from taskdenoise.arrays import Array, Mask

BLOCK = 8
BLOCK_RADIUS = np.hypot(*np.mgrid[:BLOCK, :BLOCK]) / BLOCK
"""The frequency of each coefficient of a block's DCT; 1 is the edge of k-space."""
_TEXTURE_IN_FINE = 0.45  # at most, of that in the coarse band


def patches_with_data(slices: Array, size: int, most: int) -> Array:
    """Return [n, ..., size, size] patches of [slice, ..., y, x] that lie clear of masked or constant parts."""
    if min(slices.shape[-2:]) < size:
        return np.empty((0, *slices.shape[1:-2], size, size), slices.dtype)
    stride = int(np.clip(np.sqrt(len(slices) * np.prod(slices.shape[-2:]) / most), size // 4, size))
    stride |= 1  # out of step with interpolation, whose noise differs from pixel to pixel
    windows = sliding_window_view(slices, (size, size), axis=(-2, -1))[..., ::stride, ::stride, :, :]
    patches = np.moveaxis(windows, (-4, -3), (1, 2)).reshape(-1, *slices.shape[1:-2], size, size)
    return np.asarray(patches[holds_data(patches)])


def holds_data(patches: Array) -> Mask:
    live = (patches != 0).reshape(len(patches), -1, *patches.shape[-2:]).any(1)
    # Rounding puts single zeros in air, while a mask leaves them side by side.
    holes = ~(live[:, 1:, 1:] | live[:, :-1, 1:] | live[:, 1:, :-1] | live[:, :-1, :-1])
    varied = (patches != patches[..., :1, :1]).reshape(len(patches), -1).any(1)
    return np.asarray(varied & ~holes.any((1, 2)))


def least_noise_power(coarse: Array | float, fine: Array | float) -> Array:
    """Take the power of a block's coarse and fine coefficients. Noise is the same in both, and texture is not."""
    return np.asarray(np.clip((fine - _TEXTURE_IN_FINE * coarse) / (1 - _TEXTURE_IN_FINE), 0, fine))


def in_tissue(brightness: Array, fewest: int) -> Mask:
    """Take each patch's mean magnitude. What is left is air and dark tissue."""
    return np.asarray(brightness >= min(0.35 * np.quantile(brightness, 0.98), np.sort(brightness)[-fewest:][0]))
