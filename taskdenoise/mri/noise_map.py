"""Following noise that varies in a volume, as parallel imaging, intensity correction and rescaled slices leave it.

Texture leaves the local noise known only between two bounds. The map leaves the usual level no further than they
demand, first for a slice as a whole and then within it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from taskdenoise.core.arrays import Array
from taskdenoise.core.blur import blur
from taskdenoise.mri.filtering import between_bands
from taskdenoise.mri.patches import BLOCK, COARSE, FINE, even_starts, holds_data, least_noise_power
from taskdenoise.mri.rician import noise_of_magnitude

_STRIDE = 4
_COSINES = fft.dct(np.eye(BLOCK, dtype=np.float32), axis=0, norm="ortho")
_ATOMS = np.kron(_COSINES, _COSINES).T
_WEIGHT_OF_USUAL = 0.02
_LOUD = 1.5  # in the logarithm of the power, which is twice what air lacks
_MOST_IN_A_PLACE = 2.5
_REACH = 11.0  # pixels
_DARKEST_USEFUL, _CLEAREST_SNR = 2.0, 20.0
_CHANCE_IN_A_SLICE, _CHANCE_IN_A_PLACE = 0.7, 0.25  # smaller changes in the logarithm of the power are mostly chance


@dataclass(frozen=True)
class Evidence:
    """What the blocks of one slice say of its noise."""

    scale: float
    """The slice's level over the usual one."""
    sums: Array
    """[4, y, x]: weighted logarithms of the coarse, fine and whole power over the slice's noise, and the weights."""
    fine: float = 1.0
    """The power of its fine detail, texture and all."""


def evidence_of(image: Array, *, has_floor: bool, usual_fine: float = 1.0) -> Evidence:
    """Take an unfiltered [y, x] slice in units of the usual noise, with zero in any mask.

    `usual_fine` is the `fine` of a slice that has the usual noise.
    """
    if min(image.shape) < BLOCK:
        return Evidence(1.0, np.zeros((4, 1, 1), np.float32))
    rows, columns = (even_starts(length, BLOCK, _STRIDE) for length in image.shape)
    blocks = sliding_window_view(image, (BLOCK, BLOCK))[rows[:, None], columns]
    usable, parts = holds_data(blocks.reshape(-1, BLOCK, BLOCK)).reshape(blocks.shape[:2]), 1 + np.iscomplexobj(image)
    if not usable.any():
        return Evidence(1.0, np.zeros((4, *usable.shape), np.float32))
    power = np.abs(blocks.reshape(*usable.shape, -1) @ _ATOMS) ** 2 / parts
    # Averaging logarithms keeps edges from counting for much; the second term takes off the bias of that.
    bands = np.array([np.log(power[..., b.ravel()].mean(-1) + 1e-12) + 1 / b.sum() / parts for b in (COARSE, FINE)])
    bands[:, ~usable] = np.median(bands[1, usable])
    flatness = usable * np.exp(-3 * np.maximum(0, np.abs(bands[0] - blur(bands[1], 1.5)) - np.log(2)))
    # Noise fills every block of a region, so the loud ones hold more than noise.
    quietest = ndimage.minimum_filter(blur(np.where(usable, bands[1], bands[1].max()), 1.0), 7)
    flatness *= np.exp(-2 * np.maximum(0, bands[1] - quietest - _LOUD))
    brightness, local = np.sqrt(power[..., 0]) / BLOCK, np.ones(usable.shape)
    scale = float(min(1, 4 * np.exp(np.median(bands[1]) / 2)))  # or a faint slice would be all dark
    contrast = np.log(power.sum(-1) / BLOCK**2 + 1e-12)
    for _ in range(3 if has_floor else 1):
        weights, seen = flatness, bands
        if has_floor:  # dark parts of a magnitude vary less than their noise
            signal = brightness / (scale * local)
            weights = flatness * np.where(signal > _DARKEST_USEFUL, 1, 0.02)
            seen = bands - 2 * np.log(noise_of_magnitude(signal))
        seen = np.array([*seen, contrast])
        overall = (weights * seen).sum((1, 2)) / (weights.sum() + 1)
        scale = float(_level(overall, _CHANCE_IN_A_SLICE, usual_fine))
        sums = blur(np.array([*(weights * (seen - 2 * np.log(scale))), weights]), _REACH / _STRIDE)
        local = _local_level(sums)
    return Evidence(scale, sums, float(np.exp(overall[1])))


def noise_map(own: Evidence, near: Sequence[Evidence], shape: tuple[int, ...]) -> Array:
    """Return a slice's level over the usual one, on a matrix of `shape`. `near` holds it and the slices beside it."""
    local = own.scale * _local_level(np.mean([each.sums for each in near], 0))
    rows, columns = (between_bands(*lengths) for lengths in zip(local.shape, shape, strict=True))
    return np.asarray(rows @ local.astype(np.float32) @ columns.T)


def _local_level(sums: Array) -> Array:
    coarse, fine, whole = sums[:3] / (sums[3] + _WEIGHT_OF_USUAL)
    # Dense texture can pass for noise in one place, so a rise there is weighed against the slice's own SNR.
    return np.minimum(_level(np.array([coarse, fine, whole + fine]), _CHANCE_IN_A_PLACE), _MOST_IN_A_PLACE)


def _level(logarithms: Array, chance: float, usual_fine: float = 1.0) -> Array:
    coarse, fine, whole = np.exp(logarithms)
    # Noise is alike in both bands. What only the finer holds is ringing, or a filter that was undone too far.
    least = np.minimum(least_noise_power(coarse, fine), least_noise_power(fine, coarse))
    change = np.log(np.clip(1, least, fine))
    certainty = change**4 / (change**4 + chance**4)
    # Once the usual level is ruled out, the usual share of texture is the best guess.
    change += certainty * (np.log(np.clip(fine / usual_fine, least, fine)) - change) * (change < 0)
    # Fine texture and ringing grow with the signal, so far below it they may be all of a rise.
    change /= 1 + (change > 0) * np.minimum(whole / (_CLEAREST_SNR**2 * fine), 1e3) ** 2
    return np.asarray(np.exp(certainty * change / 2))
