"""The natural look for MRI, where the noise that is put back must not bring its floor with it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.core.planes import Planes
from taskdenoise.denoisers.natural import FREQUENCIES, falling_envelope, put_back_gain
from taskdenoise.mri.noise_model import BANDS, NoiseModel
from taskdenoise.mri.phase import direction_of
from taskdenoise.runtime.streaming import mirrored, widened

_NOISE_LEFT = 0.56
_HALF_PHASE_SNR = 2.0
_CUT_OFF_LIFT, _CUT_OFF_REACH = 0.2, 0.35
_WEIGHT_OF_USUAL = 0.005
_KNEE, _SLOPE = 0.25, 0.6
"""In white noise, only a gain that is even over a lesion's frequencies keeps its d'. It falls beyond the knee."""
_FULLY_FILTERED, _FILTERED_NOISE_LEFT = 0.75, 0.72
"""A k-space filter has already taken the noise that costs a small lesion least, so less of the rest can go."""
_THICKEST_SHARED_MM, _REACH_MM, _MOST_SLICES = 1.95, 2.4, 4
_SHARED, _HALVING_FREQUENCY = 0.5, 0.13


class Denoised(NamedTuple):
    """The same slice of each volume, as [n, y, x] in units of the noise."""

    given: Array
    smooth: Array
    mask: Mask


def shared_slices(planes: Planes) -> int:
    """How many slices each way the look reads."""
    return min(_MOST_SLICES, round(_REACH_MM / planes.slice_mm)) * (planes.slice_mm < _THICKEST_SHARED_MM)


def with_natural_look(
    slices: Iterator[Denoised], wanted: range, count: int, noise: NoiseModel, planes: Planes
) -> Iterator[tuple[Denoised, Array]]:
    """Take the wanted slices and those within `shared_slices` of them, and yield each wanted one with its look."""
    reach = shared_slices(planes) * (count > 1)
    coming = zip(widened(wanted, reach, count), slices, strict=True)
    held: dict[int, tuple[Denoised, Floats]] = {}
    gains: list[Floats] = []
    for index in wanted:
        while min(index + reach, count - 1) not in held:
            k, made = next(coming)
            held[k] = made, fft.dctn(_faint_part(made, noise.floor), axes=(1, 2), overwrite_x=True)
        own, values = held[index]
        gains = gains or _gains(noise, values.shape[1:], planes, reach)
        values = values * gains[0]
        for lag in range(1, reach + 1):
            values += gains[lag] * (held[mirrored(index - lag, count)][1] + held[mirrored(index + lag, count)][1])
        held.pop(index - reach, None)
        yield own, _put_back(own, fft.idctn(values, axes=(1, 2), overwrite_x=True), noise.floor)


def _faint_part(made: Denoised, floor: float) -> Floats:
    """Return what the network removed along the signal's phase, but for the floor."""
    given, smooth, mask = made
    if np.iscomplexobj(given):
        given, smooth = (given * direction_of(smooth).conj()).real, np.abs(smooth)
    elif not floor:
        return np.asarray((given - smooth) * ~mask)
    # How a Rician mean exceeds its signal. The height is fitted, since filters and coil combination change it.
    excess = ~mask / (np.sqrt(smooth**2 + np.float32(1.25 * max(floor, 1)) ** 2) + np.abs(smooth))
    removed, weights = (given - smooth) * ~mask, excess**2
    usual = _WEIGHT_OF_USUAL * removed[0].size  # without dark parts, a fit would take up the lesions' own signal
    total = np.sum(weights * removed, (1, 2), keepdims=True) + usual * floor**2
    height = total / (np.sum(weights * excess, (1, 2), keepdims=True) + usual)
    return np.asarray(removed - height * excess)


def _put_back(made: Denoised, faint: Floats, floor: float) -> Array:
    given, smooth, _ = made
    if not np.iscomplexobj(given):
        return np.where(smooth < 0, smooth, _above_zero(smooth, faint)) if floor else smooth + faint
    size, direction = np.abs(smooth), direction_of(smooth)
    # Noise across the phase only lifts a dark magnitude. In bright tissue it may hold a change of phase.
    across = (given * direction.conj()).imag * (np.float32(_NOISE_LEFT) * size**2 / (size**2 + _HALF_PHASE_SNR**2))
    return np.asarray((_above_zero(size, faint) + 1j * across) * direction)


def _above_zero(smooth: Floats, faint: Floats) -> Floats:
    """Cutting off negative values would lift the mean of air, so it starts lower."""
    lift = _CUT_OFF_LIFT * np.exp(-(np.minimum(np.abs(smooth) / _CUT_OFF_REACH, 5) ** 2))
    return np.asarray(np.maximum(smooth + faint - lift, 0))


def _gains(noise: NoiseModel, shape: tuple[int, ...], planes: Planes, reach: int) -> list[Floats]:
    """Return the gain of each cosine coefficient of the slice itself, and of those one, two and more steps away."""
    centres = (np.arange(BANDS) + 0.5) / (2 * BANDS)
    nearness = np.exp(-0.5 * ((np.hypot(centres[:, None], centres).ravel() - FREQUENCIES[:, None]) * 64) ** 2)
    power = falling_envelope(nearness @ noise.spectrum.ravel() / nearness.sum(1)) + 1e-6
    filtered = float(np.interp(noise.filtering.noise_passed, (_FULLY_FILTERED, 1), (1, 0)))
    emphasis = np.hypot(FREQUENCIES / np.sqrt(np.prod(noise.filtering.band)), _KNEE) ** (-_SLOPE * (1 - filtered))
    gain = put_back_gain(power, emphasis, _NOISE_LEFT + filtered * (_FILTERED_NOISE_LEFT - _NOISE_LEFT))
    # A broad lesion spans several thin slices, whose noise differs, so they share their coarse detail.
    shared = _SHARED * bool(reach) / (1 + (FREQUENCIES / planes.pixel_mm / _HALVING_FREQUENCY) ** 4)
    radius = np.hypot(*np.ix_(*(np.arange(length) / (2 * length) for length in shape)))
    own: Array = np.minimum(gain, 1 / (1 + shared))
    by_lag = [own, *(own * shared / (2 * reach) for _ in range(reach))]
    return [np.interp(radius, FREQUENCIES, each).astype(np.float32) for each in by_lag]
