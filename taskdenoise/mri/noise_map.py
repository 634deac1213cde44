"""Following noise that varies over a slice, as parallel imaging and intensity correction leave it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from taskdenoise.core.arrays import Array
from taskdenoise.core.blur import blur
from taskdenoise.mri.patches import BLOCK, BLOCK_RADIUS, holds_data, least_noise_power
from taskdenoise.mri.rician import noise_of_magnitude

_STRIDE = 4
_COARSE, _FINE = (BLOCK_RADIUS > 0.2) & (BLOCK_RADIUS < 0.5), (BLOCK_RADIUS >= 0.5) & (BLOCK_RADIUS < 0.9)
_WEIGHT_OF_UNIFORM = 0.02
_REACH = 11.0  # pixels
_DARKEST_USEFUL = 2.0


def is_uniform(slices: Array) -> bool:
    """Take unfiltered [slice, y, x] in units of their overall noise."""
    maps = np.array([noise_map(image, image.shape) for image in slices])
    return bool(np.mean(np.abs(np.log(maps)) > 0.15) < 0.08)


def noise_map(image: Array, shape: tuple[int, ...], most: float = 2.5) -> Array:
    """Take an unfiltered [y, x] slice in units of its overall noise. Return the local noise, on a matrix of `shape`.

    Texture leaves the local noise known only between two bounds. The map leaves 1 no further than they demand.
    """
    if min(image.shape) < 4 * BLOCK:
        return np.ones(shape, np.float32)
    blocks = sliding_window_view(image, (BLOCK, BLOCK))[::_STRIDE, ::_STRIDE]
    is_complex, usable = np.iscomplexobj(image), holds_data(blocks.reshape(-1, BLOCK, BLOCK)).reshape(blocks.shape[:2])
    parts = 1 + is_complex
    power = np.abs(fft.dctn(blocks, axes=(2, 3), norm="ortho")) ** 2 / parts
    # Averaging logarithms keeps edges from counting for much; the second term takes off the bias of that.
    bands = np.array([np.log(power[..., band].mean(-1) + 0.01) + 1 / band.sum() / parts for band in (_COARSE, _FINE)])
    brightness, variance = np.sqrt(power[..., 0, 0]) / BLOCK, np.ones(usable.shape, np.float32)
    flatness = usable * np.exp(-3 * np.maximum(0, bands[0] - blur(bands[1], 1.5) - np.log(2)))
    for _ in range(1 if is_complex else 3):
        weights, seen = flatness, np.zeros(1)
        if not is_complex:  # dark parts of a magnitude vary less than their noise
            signal = brightness / np.sqrt(variance)
            weights, seen = flatness * (signal > _DARKEST_USEFUL), 2 * np.log(noise_of_magnitude(signal))
        *sums, weight = blur(np.array([*(weights * (bands - seen)), weights]), _REACH / _STRIDE)
        coarse, fine = np.exp(np.array(sums) / (weight + _WEIGHT_OF_UNIFORM))
        variance = np.clip(1, least_noise_power(coarse, fine), fine).clip(0.2, most**2)
    scales = np.divide(image.shape, shape) / _STRIDE
    offsets = scales / 2 - BLOCK / 2 / _STRIDE
    local = ndimage.affine_transform(np.sqrt(variance), scales, offsets, shape, order=1, mode="nearest")
    return np.asarray(local, np.float32)
