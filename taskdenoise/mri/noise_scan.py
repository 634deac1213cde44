"""Measuring noise directly, in images that hold nothing else. Needs no torch."""

import numpy as np
from scipy import fft, ndimage

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.core.errors import InputError
from taskdenoise.mri.checks import check_finite
from taskdenoise.mri.noise_model import BANDS, KnownNoise
from taskdenoise.mri.patches import masked

_WINDOW = 6.0  # pixels; white noise then gives the level to about 2.5%
_APART = 4  # pixels, beyond which no scanner's filter joins the noise
_MOST_STRUCTURE = 0.1  # the correlation of the power at that distance
_MOST_COILS = 128


def measured_noise(frames: Array, name: str) -> KnownNoise:
    """Take [frame, slice, row, column] images of noise alone: complex, signed or magnitude.

    A magnitude has lost the signs of its correlations, and so gives no spectrum.
    """
    check_finite(frames, name)
    if min(frames.shape[2:]) < BANDS or not frames.any():
        raise InputError(f"{name} is empty, or under {BANDS} pixels wide, so its noise cannot be measured.")
    peak = float(np.abs(frames).max())
    frames = (frames / peak).astype(np.complex64 if np.iscomplexobj(frames) else np.float32)
    is_magnitude = not np.iscomplexobj(frames) and np.mean(frames < 0) < 0.25 * np.mean(frames != 0)
    scanned = ~np.array([masked(image) for image in np.abs(frames).sum(0)])
    power = _smoothed(np.mean(np.abs(frames) ** 2, 0), scanned)
    even = np.divide(frames, np.sqrt(power), out=np.zeros_like(frames), where=power > 0)
    excess = (np.abs(even) ** 2 - 1) * scanned
    parts = 2 * (np.sum(scanned) * len(frames) / np.sum(excess**2)) if excess.any() else np.inf  # as in chi-square
    if parts > 2 * _MOST_COILS or max(_correlation(excess, axis, _APART) for axis in (2, 3)) > _MOST_STRUCTURE:
        raise InputError(f"{name} shows an object. A noise scan holds noise alone, as with the transmitter off.")
    if is_magnitude:
        floor = max(1.0, float(parts / 2) ** 0.5)
        correlation = max(0.0, _correlation(excess, 1, 1)) ** 0.5
        return KnownNoise(peak * np.sqrt(power / 2) / floor, None, correlation, floor)
    level = peak * np.sqrt(power / (1 + np.iscomplexobj(frames)))
    return KnownNoise(level, _spectrum(even), abs(_correlation(even, 1, 1)), 0.0)


def _smoothed(power: Array, scanned: Mask) -> Array:
    total, share = (ndimage.gaussian_filter(x, _WINDOW, axes=(1, 2)) for x in (power, scanned.astype(np.float32)))
    return np.divide(total, share, out=np.zeros_like(total), where=scanned)


def _correlation(values: Array, axis: int, lag: int) -> float:
    """Of complex values, only its size."""
    along = np.moveaxis(values, axis, 0)
    first, second = along[:-lag], along[lag:]
    if not (power := float(np.linalg.norm(first) * np.linalg.norm(second))):
        return 0.0
    product = np.vdot(first, second)
    return float(abs(product) if np.iscomplexobj(values) else product) / power


def _spectrum(even: Array) -> Array:
    power = np.mean(np.abs(fft.dctn(even, axes=(2, 3), norm="ortho")) ** 2, (0, 1))
    rows, columns = (np.arange(BANDS)[:, None] == np.arange(n) * BANDS // n for n in power.shape)
    bands = (rows @ power @ columns.T) / np.outer(rows.sum(1), columns.sum(1))
    return np.asarray(bands / bands.mean(), np.float32)
